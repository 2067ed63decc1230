package anthropic

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/frockhost/frockhost/host/model"
)

const (
	nativeProvider = "anthropic"
	nativeVersion  = 1
)

// A layout is the native part of a reply: its thinking, which the API wants back unchanged and in place,
// between slots for its text and calls. It holds no copy of those, so a hook's edits are what is sent.
type layout struct {
	Version int    `json:"version"`
	Slots   []slot `json:"blocks"`
}

type slot struct {
	Type      string `json:"type"`
	Bytes     int    `json:"bytes,omitempty"` // of text
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
}

func isThinking(blockType string) bool { return blockType == typeThinking || blockType == typeRedacted }

// native returns nil if the text and the calls say it all.
func (l layout) native() (*model.Native, error) {
	if !slices.ContainsFunc(l.Slots, func(s slot) bool { return isThinking(s.Type) }) {
		return nil, nil
	}
	l.Version = nativeVersion
	data, err := json.Marshal(l)
	return &model.Native{Provider: nativeProvider, Data: data}, err
}

// readLayout returns an empty layout for what it cannot read, and for thinking that was masked after it
// had been signed.
func readLayout(n *model.Native) layout {
	var l layout
	if n == nil || n.Masked || n.Provider != nativeProvider || json.Unmarshal(n.Data, &l) != nil || l.Version != nativeVersion {
		return layout{}
	}
	return l
}

// fill returns a message's blocks. All of text and calls are in them, whether or not they still fit their slots.
func (l layout) fill(text string, calls []block) []block {
	var blocks []block
	textSlots := 0
	for _, s := range l.Slots {
		if s.Type == typeText {
			textSlots++
		}
	}
	for _, s := range l.Slots {
		switch s.Type {
		case typeThinking:
			blocks = append(blocks, block{Type: s.Type, Thinking: &s.Thinking, Signature: s.Signature})
		case typeRedacted:
			blocks = append(blocks, block{Type: s.Type, Data: s.Data})
		case typeText:
			n := len(text)
			if textSlots--; textSlots > 0 && s.Bytes >= 0 && s.Bytes < n && utf8.RuneStart(text[s.Bytes]) {
				n = s.Bytes
			}
			blocks, text = append(blocks, textBlocks(text[:n])...), text[n:]
		case typeToolUse:
			if textSlots == 0 {
				blocks, text = append(blocks, textBlocks(text)...), ""
			}
			if len(calls) > 0 {
				blocks, calls = append(blocks, calls[0]), calls[1:]
			}
		}
	}
	blocks = slices.Concat(blocks, textBlocks(text), calls)
	for len(blocks) > 0 && isThinking(blocks[len(blocks)-1].Type) { // a message may not end in thought
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}
