package logview

import (
	"crypto/sha256"
	_ "embed" // The page's markup, style and script are embedded.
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

// WriteTimeline draws a session's log, and its sub-agents' logs, as one self-contained web page. A sub-agent's
// log that cannot be read is noted on the page, and is no error.
//
// A log holds untrusted text. That text reaches the page only as JSON, and the script puts it only in text
// nodes. The page's content security policy lets nothing load, and nothing run but that script.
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

// inline returns the style or script with LF line endings, as a browser sees it, and the hash by which the
// content security policy allows it.
func inline(code string) (normal, hash string) {
	normal = strings.ReplaceAll(code, "\r\n", "\n")
	sum := sha256.Sum256([]byte(normal))
	return normal, "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
