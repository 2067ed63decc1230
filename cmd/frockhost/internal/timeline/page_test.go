//go:build unix

package timeline

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/frockhost/frockhost/host"
)

const (
	heading = `document.querySelector("h2").textContent`
	counted = `document.getElementById("count").textContent`
)

func render(t *testing.T, l logs) string {
	var page strings.Builder
	must(t, Write(&page, host.StoredSession{ID: "main"}, l.source))
	return page.String()
}

func (b *browser) expectQuiet() {
	b.t.Helper()
	if len(b.requests) != 1 || len(b.complaints) > 0 {
		b.t.Errorf("want only the page's own request, and got %q and %q", b.requests, b.complaints)
	}
}

func TestPage(t *testing.T) {
	b := startBrowser(t)
	var hits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer server.Close()

	t.Run("keyboard", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.expect(counted, "26 of 26 rows")
		b.expect(`document.querySelector(".gap").textContent`, "idle 1 h")
		b.press("ArrowLeft", "ArrowDown")
		b.expect(heading, "run, resumed")
		b.filter("NEEDLE")
		b.expect(counted, "1 of 26 rows")
		b.expect(heading, "get")

		const share = `Math.round(100 * document.querySelector("[aria-selected=true] .bar").offsetWidth / document.getElementById("axis").offsetWidth / 7.5)`
		b.expect(share, "1") // 3 ms of 40
		b.press("+")
		b.expect(share, "2")
		b.press("Enter")
		b.expect(share, "11")
		b.press("0")
		b.expect(share, "1")
		b.filter("nowhere")
		b.press("ArrowDown", "ArrowLeft", "Enter", "+")
		b.expect(counted, "0 of 26 rows")
		b.expectQuiet()
	})

	t.Run("mouse", func(t *testing.T) {
		b.open(t, render(t, everything))
		var x, y int
		_, err := fmt.Sscan(b.eval(`{ const r = document.querySelector("#row1 .fold").getBoundingClientRect(); [r.x + 4 | 0, r.y + 4 | 0].join(" ") }`), &x, &y)
		must(t, err)
		b.call("Input.dispatchMouseEvent", params{"type": "mousePressed", "button": "left", "clickCount": 1, "x": x, "y": y})
		b.expect(heading, "step 1")
		b.expect(`document.getElementById("row1").ariaExpanded + document.querySelectorAll(".model").length`, "false0")
		b.expectQuiet()
	})

	t.Run("light and dark", func(t *testing.T) {
		b.open(t, render(t, logs{"main": ""}))
		for scheme, want := range map[string]string{"light": "rgb(255, 255, 255)", "dark": "rgb(20, 23, 28)"} {
			b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
			b.expect("getComputedStyle(document.body).backgroundColor", want)
		}
		b.expectQuiet()
	})

	t.Run("markup stays text", func(t *testing.T) {
		markup := fmt.Sprintf(`</script><!--<script><img src="%s" onerror="window.ran=1">&amp;`, server.URL)
		b.open(t, render(t, logs{"main": fmt.Sprintf(`0s tool_requested {"callId":"a","tool":%[1]q}
1s tool_completed {"callId":"a","result":{"content":%[1]q}}`, markup)}))
		b.expect(heading, markup)
		b.expect(`document.querySelector(".label").textContent`, markup)
		b.expect(`document.querySelector("aside div:last-child dd").textContent`, markup)
		b.expect(`[document.images.length, document.scripts.length, typeof ran].join()`, "0,2,undefined")
		b.expectQuiet()
	})

	t.Run("the policy blocks requests", func(t *testing.T) {
		page := render(t, everything)
		load := fmt.Sprintf(`new Promise(done => Object.assign(new Image, {onerror: () => done(), src: %q}))`, server.URL)
		b.open(t, page)
		if b.eval(load); hits.Load() != 0 {
			t.Error("a request left the page")
		}
		b.open(t, strings.Replace(page, "Content-Security-Policy", "none", 1))
		if b.eval(load); hits.Load() == 0 {
			t.Error("no request arrives even without the policy")
		}
	})

	t.Run("10,000 events", func(t *testing.T) {
		var log strings.Builder
		output := strings.Repeat("x", maxDetail+1)
		for i := range 5000 {
			fmt.Fprintf(&log, `%[1]ds tool_requested {"callId":"%[1]d","tool":"tool_%[1]d"}
%[1]ds5ms tool_completed {"callId":"%[1]d","result":{"content":"%[2]s"}}
`, i, output)
		}
		page := render(t, logs{"main": log.String()})
		if len(page) > 2*detailBudget {
			t.Errorf("the page has %d bytes", len(page))
		}
		b.open(t, page)
		b.press("End")
		b.expect(`document.querySelector("[aria-selected=true] .label").textContent`, "tool_4999")
		b.expect(`document.querySelectorAll("*").length < 1000 && document.body.innerText.length < 10000`, "true")
		b.filter("tool_2500")
		b.expect(counted, "1 of 5000 rows")
		b.expect(heading, "tool_2500")
		b.expectQuiet()
	})
}
