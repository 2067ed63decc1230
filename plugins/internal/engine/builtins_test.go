package engine

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dop251/goja"
)

// gives evaluates each case's JavaScript expression, and compares its value, as a string, with the wanted text.
func gives(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		out, err := run(t.Context(), start(t, Options{Script: true}), "(async () => String(await ("+c[0]+")))()")
		var got string
		if err != nil || json.Unmarshal([]byte(out), &got) != nil || got != c[1] {
			t.Errorf("%s\n got %s, %v\nwant %s", c[0], out, err, c[1])
		}
	}
}

func throws(t *testing.T, want string, sources ...string) {
	t.Helper()
	for _, source := range sources {
		if got, err := run(t.Context(), start(t, Options{Script: true}), source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %s, %v; want %q", source, got, err, want)
		}
	}
}

func TestJSONKeepsIntegers(t *testing.T) {
	gives(t, [][2]string{
		{`JSON.parse("[9007199254740992, -9007199254740993, 1e30, 90071992547409930.0]").map(n => typeof n)`, "number,bigint,number,number"},
		{`JSON.stringify(JSON.parse('{"a": [340282366920938463463374607431768211455]}'))`, `{"a":[340282366920938463463374607431768211455]}`},
		{`JSON.stringify(JSON.parse('{"a": 9007199254740993, "b": 1}', (k, v) => v === 1 ? undefined : k ? v + 2n : v))`, `{"a":9007199254740995}`},
		{`JSON.stringify([1n, 2], (_, v) => typeof v === "bigint" ? String(v) : v === 2 ? 2n : v)`, `["1",2]`},
		{`JSON.stringify({b: 1n, c: 0, a: {b: [{toJSON: () => 2n}]}}, ["a", "b"])`, `{"a":{"b":[2]},"b":1}`},
		{`JSON.stringify(new Error("e"), ["message"], 1)`, "{\n \"message\": \"e\"\n}"},
	})
	throws(t, "SyntaxError", `JSON.parse("")`, `JSON.parse("1 2")`, `JSON.parse("[1,]")`, `JSON.parse("{")`)
	throws(t, "circular", `a = {}; a.a = a; JSON.stringify(a, ["a"])`)
	throws(t, "nested too deeply", `JSON.parse("[".repeat(20000) + "]".repeat(20000))`)
}

// The engine's JSON parser must agree with goja's own, except that it keeps large integers exact.
func FuzzParseJSON(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-0,1e400,"\ud83d\u00e9",null,true],"a":2,"__proto__":{}}`, `[1,]`, ` 12345678901234567890 `, `{} x`} {
		f.Add(seed)
	}
	const normal = `text => { try { return JSON.stringify(JSON.parse(text), (_, v) => typeof v === "bigint" ? Number(v) : v) } catch (e) { return e.name } }`
	parse := func(vm *goja.Runtime, text string) (string, error) {
		function, err := vm.RunString(normal)
		if err != nil {
			return "", err
		}
		call, _ := goja.AssertFunction(function)
		value, err := call(goja.Undefined(), vm.ToValue(text))
		if err != nil {
			return "", err
		}
		return value.String(), nil
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := parse(goja.New(), text)
		if err != nil {
			t.Fatal(err)
		}
		var got string
		err = start(t, Options{}).Do(t.Context(), func(vm *goja.Runtime) (err error) {
			got, err = parse(vm, text)
			return err
		})
		if got != want || err != nil {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	})
}

// The wanted texts in this test are what Node.js 20 prints for the same expressions.
func TestLocalesAreFollowed(t *testing.T) {
	const night = `new Date("2025-07-01T02:04:09Z")`
	gives(t, [][2]string{
		{night + `.toLocaleString(undefined, {timeZone: "UTC"})`, "7/1/2025, 2:04:09 AM"},
		{night + `.toLocaleString("en-GB", {timeZone: "America/New_York"})`, "30/06/2025, 22:04:09"},
		{night + `.toLocaleDateString(["en-US"], {weekday: "short", month: "long", day: "numeric", timeZone: "UTC"})`, "Tue, July 1"},
		{night + `.toLocaleTimeString("en", {hour: "2-digit", minute: "2-digit", timeZone: "Asia/Kathmandu"})`, "07:49 AM"},
		{`[` + night + `, 1234.5, null].toLocaleString("en-GB", {})` + `.endsWith(",1,234.5,")`, "true"},
		{`[1.005, 1e21, -Infinity, 5n].map(n => n.toLocaleString("en", {maximumFractionDigits: 2})).join(" ")`, "1.01 1,000,000,000,000,000,000,000 -∞ 5"},
		{`1234..toLocaleString("en", {useGrouping: false, minimumIntegerDigits: 5})`, "01234"},
		{`["a10", "a1", "a0b", "a9"].sort((a, b) => a.localeCompare(b, "en", {numeric: true}))`, "a0b,a1,a9,a10"},
		{`["de", "sv"].map(locale => "ä".localeCompare("z", locale))`, "-1,1"},
		{`["base", "accent"].map(sensitivity => "É".localeCompare("e", undefined, {sensitivity}))`, "0,1"},
		{`["i".toLocaleUpperCase("tr"), "I".toLocaleLowerCase("tr"), "i".toLocaleUpperCase()]`, "İ,ı,I"},
	})
	throws(t, "there is no Intl here",
		night+`.toLocaleDateString("de-DE")`,
		night+`.toLocaleDateString("en-US-u-ca-buddhist")`,
		night+`.toLocaleString("en", {timeZone: "Mars/Olympus"})`,
		night+`.toLocaleString("en", {timeZoneName: "short"})`,
		night+`.toLocaleString("en", {year: "numeric", day: "numeric"})`,
		`1.5.toLocaleString("fr")`,
		`5n.toLocaleString("en", {style: "currency", currency: "EUR"})`,
		`[1.5].toLocaleString("fr")`,
		`new Float64Array(1).toLocaleString("fr")`,
		`"a".localeCompare("b", "zh")`,
		`"a".localeCompare("b", "de-u-co-phonebk")`,
		`"a".localeCompare("b", "en", {caseFirst: "upper"})`,
	)
}

func TestCrypto(t *testing.T) {
	gives(t, [][2]string{
		{`/^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/.test(crypto.randomUUID())`, "true"},
		{`crypto.randomUUID() === crypto.randomUUID()`, "false"},
		{`a = new Uint32Array(10), crypto.getRandomValues(a.subarray(1, 9)), [a[0], a.some(Boolean), a[9]]`, "0,true,0"},
	})
	throws(t, "TypeMismatchError", `crypto.getRandomValues(new Float32Array(1))`, `crypto.getRandomValues([0])`)
	throws(t, "QuotaExceededError", `crypto.getRandomValues(new Uint16Array(32769))`)
}

func TestAbortSignals(t *testing.T) {
	gives(t, [][2]string{
		{`c = new AbortController(), seen = [], gone = () => seen.push("gone"),
			c.signal.addEventListener("abort", gone), c.signal.removeEventListener("abort", gone),
			c.signal.addEventListener("abort", e => seen.push(e.target.reason)),
			AbortSignal.any([c.signal]).onabort = () => seen.push("any"),
			c.abort("why"), c.abort("again"), seen`, "why,any"},
		{`new Promise(done => AbortSignal.timeout(1).onabort = e => done(e.target.reason.name))`, "TimeoutError"},
	})
	throws(t, "AbortError", `AbortSignal.any([AbortSignal.abort()]).throwIfAborted()`)
	throws(t, "in a listener", `c = new AbortController(); c.signal.onabort = () => { throw new Error("in a listener") }; c.abort()`)
}

func TestHeaders(t *testing.T) {
	gives(t, [][2]string{
		{`h = new Headers({B: " 1 ", "Set-Cookie": "x"}), h.append("b", 2), h.append("set-cookie", "y"), h.set("A", 0), [...new Headers(h)].join("|")`,
			"a,0|b,1, 2|set-cookie,x|set-cookie,y"},
		{`h = new Headers([["a", "1"]]), h.delete("A"), [h.has("a"), h.get("a") === null]`, "false,true"},
	})
	throws(t, "TypeError", `new Headers({"a b": "1"})`, `new Headers({a: "1\r\nb: 2"})`, `new Headers(["ab"])`)
}

func TestTextDecoderHoldsBackOnlyHalfCharacters(t *testing.T) {
	gives(t, [][2]string{
		{`d = new TextDecoder(), [[97], [98, 0xe2], [0x82, 0xac]].map(b => d.decode(new Uint8Array(b), {stream: true}))`, "a,b,€"},
		{`[false, true].map(ignoreBOM => new TextDecoder("utf-8", {ignoreBOM}).decode(new Uint8Array([0xef, 0xbb, 0xbf])).length)`, "0,1"},
		{`new TextDecoder("utf-8", {fatal: true}).decode(new TextEncoder().encode("€".repeat(9000))).length`, "9000"},
	})
	throws(t, "not valid utf-8", `new TextDecoder("utf-8", {fatal: true}).decode(new Uint8Array([97, 0xe2]))`)
}
