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

// A layout is what must be kept of a reply in order to send it back: its thinking blocks, which the API wants
// unchanged and in their places, with empty slots for the reply's text and calls between them. It holds no
// copy of the text and calls, so that a hook's edits to those are what is sent.
type layout struct {
	Version int    `json:"version"`
	Slots   []slot `json:"blocks"`
	// Prefix is the digest of the request that the reply answered. Thinking that was stored without one is always
	// sent back.
	Prefix string `json:"prefix,omitempty"`
}

type slot struct {
	Type      string `json:"type"`
	Bytes     int    `json:"bytes,omitempty"` // Bytes is the length of the text that a text slot held.
	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`
}

func isThinking(blockType string) bool { return blockType == typeThinking || blockType == typeRedacted }

// native encodes the layout for the log. It returns nil if the reply has no thinking, since the text and the
// calls are then enough to rebuild it.
func (l layout) native() (*model.Native, error) {
	if !slices.ContainsFunc(l.Slots, func(s slot) bool { return isThinking(s.Type) }) {
		return nil, nil
	}
	l.Version = nativeVersion
	data, err := json.Marshal(l)
	return &model.Native{Provider: nativeProvider, Data: data}, err
}

// readLayout decodes the thinking blocks, and their order, that were saved with an earlier reply. It returns an
// empty layout if they are unreadable or another provider's, or if masking a secret has voided their signatures.
func readLayout(n *model.Native) layout {
	var l layout
	if n == nil || n.Masked || n.Provider != nativeProvider || json.Unmarshal(n.Data, &l) != nil || l.Version != nativeVersion {
		return layout{}
	}
	return l
}

// fill rebuilds an earlier reply's content blocks, by putting its text and calls in their places between its
// thinking blocks. All of the text and calls are included, even if a hook's edits mean that they no longer match
// the saved places.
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
			blocks = append(blocks, block{Type: s.Type, Thinking: &s.Thinking, Signature: s.Signature, prefix: l.Prefix})
		case typeRedacted:
			blocks = append(blocks, block{Type: s.Type, Data: s.Data, prefix: l.Prefix})
		case typeText:
			n := len(text)
			textSlots--
			if textSlots > 0 && s.Bytes >= 0 && s.Bytes < n && utf8.RuneStart(text[s.Bytes]) {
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
	// The API refuses a message that ends with a thinking block.
	for len(blocks) > 0 && isThinking(blocks[len(blocks)-1].Type) {
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}
