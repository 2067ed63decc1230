package logview

import (
	"crypto/sha256"
	_ "embed" // for the page's parts
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/frockhost/frockhost/host"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// WriteTimeline writes a session's page. A sub-agent's log that cannot be read is noted there, and is no error.
func WriteTimeline(w io.Writer, session host.StoredSession, source Source) error {
	c, err := build(session, source, time.Now())
	if err != nil {
		return err
	}
	page, err := template.New("page").Parse(markup)
	if err != nil {
		return err
	}
	css, cssHash := inline(style)
	js, jsHash := inline(script)
	return page.Execute(w, struct {
		Policy string
		Style  template.CSS
		Script template.JS
		Chart  *chart
	}{
		fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src '%s'; script-src '%s'", cssHash, jsHash),
		template.CSS(css), template.JS(js), c,
	})
}

// inline returns code as a browser sees it, whatever line endings the checkout has, and its hash.
func inline(code string) (normal, hash string) {
	normal = strings.ReplaceAll(code, "\r\n", "\n")
	sum := sha256.Sum256([]byte(normal))
	return normal, "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
