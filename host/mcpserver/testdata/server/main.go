// Command server is an MCP server that sends exactly the JSON that a test tells it to. Its name, which it puts in its
// resources and prompts, is that of its program's file.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

type message struct {
	ID     json.RawMessage
	Method string
	Result json.RawMessage
	Error  json.RawMessage
	Params struct {
		ProtocolVersion string
		Name, URI       string
		Ref             struct{ Name, URI string }
		Meta            struct{ ProgressToken json.RawMessage } `json:"_meta"`
		Arguments       struct {
			// Say is sent as progress and in log messages, and Update is reported as a resource that has changed.
			Say, Update string
			// Ask is the method of a request to make of the client. Its answer becomes the result.
			Ask string
			// Reply is the end of the response, such as "result":{}.
			Reply string
			Topic string
		}
	}
}

var (
	name    = filepath.Base(os.Args[0])
	writing sync.Mutex
	waiting sync.Map // The keys are the ids of open requests to the client, and the values are channels.
)

func send(format string, args ...any) {
	writing.Lock()
	defer writing.Unlock()
	fmt.Printf(`{"jsonrpc":"2.0",`+format+"}\n", args...)
}

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<25)
	for lines.Scan() {
		var m message
		if json.Unmarshal(lines.Bytes(), &m) != nil || m.ID == nil {
			continue
		}
		if m.Method != "" {
			go func() { send(`"id":%s,%s`, m.ID, answer(m)) }()
		} else if asker, ok := waiting.LoadAndDelete(string(m.ID)); ok {
			asker.(chan string) <- string(m.Result) + string(m.Error)
		}
	}
}

func answer(m message) string {
	result := func(format string, args ...any) string {
		return `"result":` + fmt.Sprintf(strings.NewReplacer("@", name, "\n", "", "\t", "").Replace(format), args...)
	}
	switch p := m.Params; m.Method {
	case "initialize":
		return result(`{"protocolVersion":%q,"serverInfo":{"name":"@","version":"1.0.0"},"instructions":"Use @ well.",
			"capabilities":{"tools":{},"prompts":{},"resources":{"subscribe":true},"completions":{},"logging":{}}}`, p.ProtocolVersion)
	case "tools/list":
		return result(`{"tools":[{"name":"@","title":"Do it","inputSchema":{"type":"object"},"annotations":{"destructiveHint":false},
			"icons":[{"src":"data:,"}],"_meta":{"n":9007199254740993}}]}`)
	case "tools/call":
		return call(m)
	case "prompts/list":
		return result(`{"prompts":[{"name":"greet","title":"Greet","arguments":[{"name":"topic"}]}]}`)
	case "prompts/get":
		return result(`{"messages":[{"role":"assistant","content":{"type":"text","text":"@ %s %s"}}]}`, p.Name, p.Arguments.Topic)
	case "resources/list":
		return result(`{"resources":[{"uri":"note://both","name":"b"},{"uri":"note://@","name":"@","size":9007199254740993}]}`)
	case "resources/templates/list":
		return result(`{"resourceTemplates":[{"uriTemplate":"page://{n}","name":"p"},{"uriTemplate":"@://{n}","name":"o"}]}`)
	case "resources/read":
		return result(`{"contents":[{"uri":%q,"mimeType":"text/x-note","text":"@ has %s"}]}`, p.URI, p.URI)
	case "completion/complete":
		return result(`{"completion":{"values":["@ %s"]}}`, p.Ref.Name+p.Ref.URI)
	case "resources/subscribe", "resources/unsubscribe", "logging/setLevel", "ping":
		return result(`{}`)
	}
	return `"error":{"code":-32601,"message":"unknown method"}`
}

func call(m message) string {
	args, text := m.Params.Arguments, "done"
	if args.Say != "" {
		if token := m.Params.Meta.ProgressToken; token != nil {
			send(`"method":"notifications/progress","params":{"progressToken":%s,"progress":1,"message":%q}`, token, args.Say)
		}
		for _, level := range []string{"debug", "warning"} {
			send(`"method":"notifications/message","params":{"level":%q,"data":%q}`, level, args.Say)
		}
	}
	if args.Update != "" {
		send(`"method":"notifications/resources/updated","params":{"uri":%q}`, args.Update)
	}
	if args.Ask != "" {
		id, answered := fmt.Sprintf("%q", "for "+string(m.ID)), make(chan string, 1)
		waiting.Store(id, answered)
		send(`"id":%s,"method":%q,"params":{"message":%q,"requestedSchema":{"type":"object","properties":{}}}`, id, args.Ask, args.Say)
		text = <-answered
	}
	if args.Reply != "" {
		return args.Reply
	}
	return fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, text)
}
