package secret_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/frockhost/frockhost/host/agent"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/sdk"
)

// piece is the length in bytes from which a part of a random secret does not turn up in other text by chance.
const piece = 9

// A world is a test host with random secrets, together with all the text that it has shown to its callers.
type world struct {
	t      *testing.T
	random *rand.Rand
	site   *hosttest.Site
	run    *hosttest.Run

	// tokens holds the secrets that could not be ordinary text, by name.
	tokens map[string]string
	// words holds the words of which ordinary text is made. Some of them are also the values of plain secrets.
	words []string
	shown strings.Builder
}

func (w *world) draw(alphabet string, atLeast, atMost int) string {
	runes, drawn := []rune(alphabet), make([]rune, atLeast+w.random.IntN(atMost-atLeast+1))
	for i := range drawn {
		drawn[i] = runes[w.random.IntN(len(runes))]
	}
	return string(drawn)
}

func (w *world) pick(from []string) string { return from[w.random.IntN(len(from))] }

func (w *world) token() string { return w.tokens[w.pick(slices.Sorted(maps.Keys(w.tokens)))] }

// declare draws random secrets, writes their files, and returns the composition's secrets section.
func (w *world) declare() string {
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123456789"
	w.tokens = map[string]string{
		"token":    w.draw(letters+digits+"-_", 12, 60),
		"long":     w.draw(letters+digits+".", 400, 900),
		"number":   "7" + w.draw(digits, 11, 18),
		"password": "n" + w.draw(letters+digits+`"\/<&é€😀 %+{[,:`, 12, 24) + "!",
		"lines":    w.draw(letters+digits, 20, 64) + "\n" + w.draw(letters, 10, 12) + "\n" + w.draw(letters, 1, 5),
	}
	values := maps.Clone(w.tokens)
	values["word"], values["pin"], values["tiny"] = w.pick([]string{"ollama", "test", "secret", "not-needed"}), w.draw(digits, 4, 11), w.draw("ax1=", 1, 3)
	w.words = []string{
		values["word"], values["pin"], values["tiny"], "la" + values["word"], "image: ", " ", "\n", "\r\n", `"`, `\`, `\u0041`, "é", "[secret]", "[secret:x]",
	}
	yaml := "secrets:\n"
	for name, value := range values {
		w.site.Write("keys/"+name, []byte(value))
		yaml += fmt.Sprintf("  %s: {file: keys/%s}\n", name, name)
	}
	return yaml
}

// text returns ordinary text with the given number of secret tokens scattered in it.
func (w *world) text(tokens int) string {
	var text strings.Builder
	for i := range tokens + 1 {
		for range w.random.IntN(150) {
			text.WriteString(w.pick(w.words))
		}
		if i < tokens {
			text.WriteString(w.token())
		}
	}
	return text.String()
}

// file returns the content of a file, as text or as JSON, with the given number of secret tokens. It contains
// "stop: never" exactly once, for an edit to change.
func (w *world) file(tokens int) string {
	if w.random.IntN(3) > 0 {
		return "stop: never\n" + w.text(tokens)
	}
	doc := args{"a": "stop: never", w.text(0): w.text(tokens)}
	if tokens > 0 {
		doc[w.token()] = json.Number(w.tokens["number"])
	}
	encoded, _ := json.MarshalIndent(doc, "", " ")
	return string(encoded)
}

func (w *world) call(tool string, arguments any) hosttest.Result {
	res := w.run.Call(tool, arguments)
	w.shown.WriteString(res.Content + "\n")
	for _, a := range res.Attachments {
		w.shown.Write(a.Data)
	}
	if res.IsJSON && !json.Valid([]byte(res.Content)) {
		w.t.Errorf("%s gave JSON that is not valid: %s", tool, res.Content)
	}
	return res
}

func edited(content string) string { return strings.Replace(content, "stop: never", "stop: always", 1) }

// rewriter is a fake model that reads the file f, edits it and writes all of it back, and then repeats its prompt.
func rewriter(_ context.Context, req *model.Request) (*model.Reply, error) {
	switch last := req.Messages[len(req.Messages)-1]; req.Turn {
	case 0:
		return hosttest.Use(call("read_file", args{"path": "f"})), nil
	case 1:
		return hosttest.Use(call("write_file", args{"path": "f", "content": edited(last.Result.Content)})), nil
	default:
		return hosttest.Say(req.Messages[0].Text + last.Result.Content), nil
	}
}

// rewriteFile has each kind of caller read a file, edit it and write it back. In a file with no secret token,
// that must change one word. A file with a token must stay unchanged, and edit_file must then still work on it.
func (w *world) rewriteFile(h *hosttest.Host, tokens int) {
	content := w.file(tokens)
	for caller, rewrite := range map[string]func() string{
		"client": func() string {
			read := w.call("read_file", args{"path": "f"}).OK()
			if json.Valid([]byte(content)) && !json.Valid([]byte(read)) {
				w.t.Errorf("masking has broken JSON: %s", read)
			}
			return w.call("write_file", args{"path": "f", "content": edited(read)}).Content
		},
		"script": func() string {
			return w.call("run_code", args{"code": `const text = await tools.read_file({path: "f"})
				return tools.write_file({path: "f", content: text.replace("stop: never", "stop: always")})`}).Content
		},
		"model": func() string {
			session, err := agent.Open(w.t.Context(), h.Host, nil)
			must(w.t, err)
			defer session.Close()
			outcome, err := session.Run(w.t.Context(), "go")
			must(w.t, err)
			w.shown.WriteString(outcome.Text)
			return outcome.Text
		},
	} {
		w.site.Write("w/f", []byte(content))
		answer := rewrite()
		if tokens > 0 {
			hosttest.Contains(w.t, answer, "Edit around it")
			w.call("edit_file", args{"path": "f", "old_text": "stop: never", "new_text": "stop: always"}).OK()
		}
		if got := string(w.site.Read("w/f")); got != edited(content) {
			w.t.Fatalf("the %s was told %q, and left\n%q\nin place of\n%q", caller, answer, got, edited(content))
		}
	}
}

// cutFile has the file tools read parts of a file that start and end at random places, many of which are inside
// a secret token.
func (w *world) cutFile() {
	content := w.text(12)
	w.site.Write("w/f", []byte(content))
	for _, word := range w.words[:6] {
		w.call("search_files", args{"pattern": `\Q` + word + `\E`}).OK()
	}
	w.call("search_files", args{"pattern": "[A-Z][^ ]*$"}).OK()
	w.site.Write("w/f", []byte("one\n"+w.tokens["lines"]+"\n"))
	for line := range 4 {
		w.call("read_file", args{"path": "f", "offset": line + 1, "limit": 1}).OK()
	}
	token := w.token()
	w.site.Write("w/f", []byte(strings.Repeat(".", 64<<10-w.random.IntN(len(token)))+token+"."))
	w.call("read_file", args{"path": "f"}).OK()
}

// spillTokens has callers and a package put secret tokens wherever they can, including across the places where
// the host cuts text.
func (w *world) spillTokens() {
	for _, how := range waysToSpill {
		name := w.pick(slices.Sorted(maps.Keys(w.tokens)))
		limit := []int{len(w.tokens[name]), 80, 512, 2048}[w.random.IntN(4)]
		w.call("spill", spill{Name: name, How: how, Pad: max(limit-len(w.tokens[name])+1, 0)})
	}
	for _, pad := range []int{0, 30, 50, 70, 190, 290} {
		text := strings.Repeat(".", pad) + w.token()
		w.call(text, args{})
		w.call("read_file", args{"path": text})
		w.call("read_file", args{"path": "f", "limit": text, text: 1}).Fails(sdk.KindRecoverable, "invalid arguments")
		w.call("read_file", `{"path": `+text).Fails(sdk.KindRecoverable, "invalid arguments")
	}
	token := w.token()
	w.call("write_file", args{"path": "given", "content": token}).OK()
	if got := string(w.site.Read("w/given")); got != token {
		w.t.Errorf("a caller that has a secret wrote %q", got)
	}
	literal, _ := json.Marshal(token)
	kept := w.call("run_code", args{"code": fmt.Sprintf(`console.log(".".repeat(16374) + %s); state.kept = %[1]s`, literal)})
	hosttest.Contains(w.t, kept.Content, "bytes left out", "state is not saved")
}

func (w *world) checkNoToken(where, text string) {
	for name, value := range w.tokens {
		quoted, _ := json.Marshal(value)
		for _, form := range []string{value, string(quoted)} {
			for i := 0; i+piece <= len(form); i += 1 + len(form)/64 {
				if at := strings.Index(text, form[i:i+piece]); at >= 0 {
					w.t.Fatalf("%s: a part of the secret %s, %q, is in %q", where, name, value, text[max(at-200, 0):min(at+100, len(text))])
				}
			}
		}
	}
}

func TestWhateverTheSecretsFilesKeepTheirBytesAndNoTokenGetsOut(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := hosttest.ModelFunc(rewriter)
			w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), site: hosttest.New(t, "packages: []").WithModel(m)}
			w.site.Write("w/f", nil)
			w.site.Compose(w.declare() + withModel + "packages: [" + withFiles + ", " + withCode + `, {source: "builtin:careless",
  grants: {secrets: [token, long, number, password, lines], store: true, notify: true, tools: [list_files]}}]`)
			h := w.site.Start()
			w.run = h.Unclosed()

			for tokens := range 4 {
				w.rewriteFile(h, tokens)
			}
			w.cutFile()
			w.spillTokens()

			must(t, w.run.Close())
			requests, _ := json.Marshal(m.Requests())
			w.checkNoToken("results", w.shown.String())
			w.checkNoToken("the model's requests", string(requests))
			all := stored(t, w.site, h)
			hosttest.Contains(t, all, "llm_completed", "hook_failed", "notified", "[secret:number]")
			w.checkNoToken("the state folder", all)
			w.checkNoToken("the host's log", w.site.Log())
		})
	}
}
