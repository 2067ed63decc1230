//go:build unix

package logview

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A browser is one tab of a headless Chromium, driven through its DevTools pipe.
type browser struct {
	t       *testing.T
	in      io.Writer
	out     *bufio.Reader
	lastID  int
	session string

	// The next fields record what has happened since the page was opened.
	loaded     bool
	requests   []string
	complaints []string // complaints holds script exceptions, and what the content security policy has blocked.
}

func startBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this test needs chromium on the PATH")
	}
	// The browser's home is not a t.TempDir, in which the path of its socket would be too long.
	home, err := os.MkdirTemp("", "tab")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	cmd := exec.Command(program, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--user-data-dir="+home, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--disable-back-forward-cache", // This makes the Back button load the page again, the harder case.
		"--remote-debugging-pipe", "--window-size=1280,800")
	if os.Getuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	theirIn, in, err := os.Pipe()
	must(t, err)
	out, theirOut, err := os.Pipe()
	must(t, err)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{theirIn, theirOut}, &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait() // Wait's error only reports the kill.
		in.Close()
		out.Close()
	})
	must(t, out.SetReadDeadline(time.Now().Add(3*time.Minute)))

	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	target := b.call("Target.createTarget", params{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		b.call(domain+".enable", params{})
	}
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type params map[string]any

type result struct {
	TargetID, SessionID string
	Result              struct{ Value any }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method string, p params) result {
	b.t.Helper()
	b.lastID++
	request := params{"id": b.lastID, "method": method, "params": p}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	encoded, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.in.Write(append(encoded, 0))
	must(b.t, err)
	for {
		if id, res := b.receive(); id == b.lastID {
			return res
		}
	}
}

func (b *browser) receive() (id int, _ result) {
	b.t.Helper()
	raw, err := b.out.ReadBytes(0)
	must(b.t, err)
	var m struct {
		ID     int
		Method string
		Params struct{ Request struct{ URL string } }
		Result result
		Error  json.RawMessage
	}
	must(b.t, json.Unmarshal(raw[:len(raw)-1], &m))
	if m.Error != nil || m.Result.ExceptionDetails != nil {
		b.t.Fatalf("the browser answered %s", raw)
	}
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Network.requestWillBeSent":
		b.requests = append(b.requests, m.Params.Request.URL)
	case "Runtime.exceptionThrown", "Log.entryAdded":
		b.complaints = append(b.complaints, string(raw))
	}
	return m.ID, m.Result
}

// open writes page to a file and loads it in the tab. Failures go to the test t.
func (b *browser) open(t *testing.T, page string) {
	path := filepath.Join(t.TempDir(), "page.html")
	must(t, os.WriteFile(path, []byte(page), 0o600))
	b.t = t
	b.eval("0") // This round trip drains the previous page's events before they are reset.
	b.loaded, b.requests, b.complaints = false, nil, nil
	b.call("Page.navigate", params{"url": (&url.URL{Scheme: "file", Path: path}).String()})
	b.awaitLoad()
}

func (b *browser) awaitLoad() {
	for !b.loaded || b.eval("location.protocol + document.readyState") != "file:complete" {
		b.receive()
	}
}

func (b *browser) eval(expression string) string {
	b.t.Helper()
	return fmt.Sprint(b.call("Runtime.evaluate", params{"expression": expression, "awaitPromise": true}).Result.Value)
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// keyCodes are the virtual key codes by which the browser edits text, scrolls and moves the focus.
var keyCodes = map[string]int{
	"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "Home": 36,
	"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40,
}

// press sends each key down and up, as a keyboard does. A character is typed only if the page's script does not
// prevent it.
func (b *browser) press(keys ...string) {
	b.t.Helper()
	for _, key := range keys {
		code, named := keyCodes[key]
		typed := ""
		if key == "Enter" {
			typed = "\r"
		} else if !named {
			typed = key
		}
		b.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": typed})
		b.call("Input.dispatchKeyEvent", params{"type": "keyUp", "key": key, "windowsVirtualKeyCode": code})
	}
}

func (b *browser) typeText(s string) {
	b.t.Helper()
	b.press(strings.Split(s, "")...)
}

// filter replaces the text in the page's filter box with words, and moves the focus back to the rows.
func (b *browser) filter(words string) {
	b.t.Helper()
	b.press("/", "Backspace")
	b.typeText(words)
	b.press("Enter")
}

// mouse moves the pointer to the middle of an element, and returns the pointer's coordinates.
func (b *browser) mouse(selector string) (x, y float64) {
	b.t.Helper()
	middle := fmt.Sprintf(`{ const r = document.querySelector(%q).getBoundingClientRect(); [r.x + r.width / 2, r.y + r.height / 2].join(" ") }`, selector)
	_, err := fmt.Sscan(b.eval(middle), &x, &y)
	must(b.t, err)
	b.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": x, "y": y})
	return x, y
}

func (b *browser) click(selector string) {
	b.t.Helper()
	x, y := b.mouse(selector)
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.call("Input.dispatchMouseEvent", params{"type": event, "button": "left", "clickCount": 1, "x": x, "y": y})
	}
}

// scrollDown turns the wheel over an element, and waits until that has scrolled.
func (b *browser) scrollDown(selector string) {
	b.t.Helper()
	x, y := b.mouse(selector)
	b.eval(fmt.Sprintf(`void (window.scrolled = new Promise(done => document.querySelector(%q).onscrollend = () => done()))`, selector))
	b.call("Input.dispatchMouseEvent", params{"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": 300})
	b.eval("scrolled")
}

// leaveAndReturn goes to another page and presses Back.
func (b *browser) leaveAndReturn() {
	b.t.Helper()
	b.open(b.t, "<title>Elsewhere</title>")
	b.loaded = false
	b.eval("history.back()")
	b.awaitLoad()
}

func (b *browser) resize(width, height int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
}
