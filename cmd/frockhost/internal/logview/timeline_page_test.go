//go:build unix

package logview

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
	// selectedInSight is a script that gives the selected row's id, if the whole row is within the list's edges.
	selectedInSight = `{
		const row = document.querySelector("[aria-selected=true]"), list = document.getElementById("tree").getBoundingClientRect();
		const box = row?.getBoundingClientRect();
		box?.top >= list.top && box?.bottom <= list.bottom + 1 && row.id
	}`
	// zoomed is a script that tells whether the axis shows less than the whole session.
	zoomed = `view.width < whole`
)

// detailNamed returns a script that gives the text with that name in the page's details pane.
func detailNamed(name string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("aside dt")].find(dt => dt.textContent == %q)?.nextSibling.textContent`, name)
}

// showProblems filters the rows to problems, by choosing the second entry in the menu of kinds with the mouse.
func (b *browser) showProblems() {
	b.t.Helper()
	b.click("#show")
	b.press("ArrowDown", "Enter")
}

func render(t *testing.T, l logs) string {
	var page strings.Builder
	must(t, WriteTimeline(&page, host.StoredSession{ID: "main"}, l.source))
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
		b.expect(counted, "27 of 27 rows")
		b.expect(`document.querySelector(".gap").textContent`, "idle 1 h")
		b.press("ArrowLeft", "ArrowDown")
		b.expect(heading, "run, resumed")
		b.filter("NEEDLE")
		b.expect(counted, "1 of 27 rows")
		b.press("ArrowUp")
		b.expect(heading, "get")

		const share = `Math.round(100 * document.querySelector("[aria-selected=true] .bar").offsetWidth / document.getElementById("axis").offsetWidth / 7.5)`
		b.expect(share, "1") // The selected bar is 3 ms long on an axis of 40 ms, so it fills 7.5% of the width.
		b.press("+")
		b.expect(share, "2")
		b.press("Enter")
		b.expect(share, "11")
		b.press("0")
		b.expect(share, "1")
		b.filter("nowhere")
		b.press("ArrowDown", "ArrowLeft", "Enter", "+")
		b.expect(counted, "0 of 27 rows")
		b.expectQuiet()
	})

	t.Run("typing narrows the rows", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.click("#filter")
		b.typeText("9 to 3 post-")
		b.expect(counted, "1 of 27 rows")
		b.expect(heading, "redact tools/post-execute")
		b.typeText("+0/") // In the filter box, shortcut keys are typed as text.
		b.expect(`document.getElementById("filter").value + document.querySelectorAll(".row").length`, "9 to 3 post-+0/0")
		b.press("Enter", "ArrowDown", "ArrowLeft", "ArrowRight", "Enter", "/", "Escape")
		b.expect(counted, "27 of 27 rows")
		b.expectQuiet()
	})

	t.Run("problems have one count", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.showProblems()
		b.expect(counted, "10 of 27 rows")
		b.expect(`document.querySelectorAll(".row:not(.context)").length`, "10")
		b.expect(`document.getElementById("totals").textContent.match(/Problems(\d+)/)[1]`, "10")
		b.expectQuiet()
	})

	t.Run("a filter keeps the selection and the folds", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.click("#row1 .fold")
		b.click("#row24")
		for _, words := range []string{"snip", "needle", "nowhere", ""} {
			b.filter(words)
			b.expect(selectedInSight, "row24")
		}
		b.expect(`document.getElementById("row1").ariaExpanded`, "false")

		b.filter("needle") // The matching row is under a collapsed row, which must expand to show it.
		b.click("#row6")
		b.filter("")
		b.expect(selectedInSight, "row6")
		b.expectQuiet()
	})

	t.Run("Back returns to the same view", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.click("#row1 .fold")
		b.click("#row18")
		b.showProblems()
		b.filter("cut")
		b.press("+")
		const seen = `[...document.querySelectorAll("input, select")].map(c => c.value) + document.body.innerText`
		before := b.eval(seen)
		b.leaveAndReturn()
		b.expect(seen, before)
		b.expect(selectedInSight, "row18")
		b.filter("")
		b.click("#show")
		b.press("ArrowUp", "Enter")
		b.expect(`document.getElementById("row1").ariaExpanded`, "false")
	})

	t.Run("a failed attempt shows its error", func(t *testing.T) {
		b.open(t, render(t, retried))
		b.click(".model.bad")
		b.expect(detailNamed("Error"), "overloaded")
		b.expect(detailNamed("Retried after"), "400ms")
	})

	t.Run("every bar has its time", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.click("#row15")
		b.expect(heading+` + ": " + `+detailNamed("Took"), "spawn_agent: At least 8 ms")
		b.expect(`document.querySelector("#row15 .took").textContent`, "≥ 8 ms")
		b.open(t, render(t, retried))
		b.expect(`document.querySelector("#row0 .took").textContent`, "451 ms")
		b.expect(`[...document.querySelectorAll(".took")].filter(label => {
			const [inner, outer] = [label, label.parentNode].map(node => node.getBoundingClientRect());
			return inner.left >= outer.left && inner.right <= outer.right;
		}).length`, "3")
	})

	t.Run("shortcuts work after a click", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.click("#in")
		b.expect(zoomed, "true")
		b.press("0")
		b.expect(zoomed, "false")
		b.click("#fit")
		b.press("ArrowDown", "Enter")
		b.expect(heading+" + ("+zoomed+")", "step 1true")
		b.click("#details")
		b.press("0")
		b.expect(zoomed, "false")
		b.showProblems()
		b.press("ArrowDown")
		b.expect(heading, "run_code")

		// A button that Tab has reached must keep the focus, and Enter must press it.
		b.press("/", "Tab", "Tab", "Tab", "Enter")
		b.expect(`document.activeElement.id + (`+zoomed+")", "intrue")
		b.expectQuiet()
	})

	t.Run("details start from the top", func(t *testing.T) {
		long := strings.Repeat("line\n", 500)
		b.open(t, render(t, logs{"main": fmt.Sprintf("0s run_started {\"prompt\":%[1]q}\n1s checkpoint_taken {\"inputs\":[%[1]q]}", long)}))
		const scrolled = `document.getElementById("details").scrollTop > 0`
		b.scrollDown("#details")
		b.expect(scrolled, "true")
		b.click("#row1")
		b.expect(scrolled, "false")
	})

	t.Run("700 pixels wide", func(t *testing.T) {
		b.resize(700, 800)
		defer b.resize(1280, 800)
		b.open(t, render(t, manyCalls(1000, "", "no")))
		b.expect(`new Set([...document.querySelectorAll("nav > *")].map(c => c.getBoundingClientRect()).map(r => Math.round((r.top + r.bottom) / 8))).size`, "1")
		b.expect(`document.querySelector("nav").offsetHeight < 50 && document.documentElement.scrollWidth == 700`, "true")
		b.expect(`document.getElementById("details").offsetHeight > 250`, "true")
	})

	t.Run("mouse", func(t *testing.T) {
		b.open(t, render(t, everything))
		b.click("#row1 .fold")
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
		b.eval(load)
		if hits.Load() != 0 {
			t.Error("a request left the page")
		}
		b.open(t, strings.Replace(page, "Content-Security-Policy", "none", 1))
		b.eval(load)
		if hits.Load() == 0 {
			t.Error("no request arrives even without the policy")
		}
	})

	t.Run("10,000 events", func(t *testing.T) {
		message := strings.Repeat("undefined: x\n", 1000)
		page := render(t, manyCalls(5000, "", message))
		if len(page) > 2*forOthers.total {
			t.Errorf("the page has %d bytes", len(page))
		}
		b.open(t, page)
		b.press("End")
		b.expect(detailNamed("Result"), message)
		b.press("ArrowUp")
		b.expect(`document.querySelector("[aria-selected=true] .label").textContent`, "tool_4999")
		b.expect(`document.querySelectorAll("*").length < 1000 && document.body.innerText.length < 10000`, "true")
		b.filter("tool_2500")
		b.expect(counted, "1 of 5,001 rows")
		b.press("ArrowUp")
		b.expect(heading, "tool_2500")
		b.filter("")
		b.expect(selectedInSight, "row2500")
		b.expectQuiet()
	})
}
