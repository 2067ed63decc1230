package anthropic

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"
)

// A byteCount is a writer that only counts.
type byteCount int

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

// dropStaleThinking removes the thinking blocks that the API would refuse, and sets r.prefix and r.size.
//
// The API binds a block's signature to all that came before the block: the system prompt, the tools and the earlier
// messages. A compaction, a tool that is unlocked or hidden, and a hook's edit each change that. So every reply
// keeps a digest of the request that it answered, and its thinking is sent back only behind the very same bytes.
// The digest is of the request as it was sent, without the blocks that were dropped from it, so thinking that is
// newer than a change stays valid.
//
// The prompt-cache marks move at every step and are no part of the binding, so they must be placed afterwards. If
// keep is set, the server binds nothing and wants all thinking back.
func (r *request) dropStaleThinking(keep bool) error {
	sum := sha256.New()
	digest := func() string { return hex.EncodeToString(sum.Sum(nil)[:16]) }
	sent := json.NewEncoder(io.MultiWriter(sum, &r.size))
	if err := sent.Encode(request{System: r.System, Tools: r.Tools}); err != nil {
		return err
	}
	for i := range r.Messages {
		m, before := &r.Messages[i], digest()
		had := len(m.Content)
		m.Content = slices.DeleteFunc(m.Content, func(b block) bool { return !keep && b.prefix != "" && b.prefix != before })
		r.droppedThinking = r.droppedThinking || len(m.Content) < had
		if err := sent.Encode(m); err != nil {
			return err
		}
	}
	r.prefix = digest()
	return nil
}
