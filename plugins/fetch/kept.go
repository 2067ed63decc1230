package fetch

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
)

const (
	keptScheme = "reply:"
	maxKept    = 4 // each has up to 16 MiB
)

// keptReplies holds the last bodies that fetch_request had to cut. Asking the server again for the rest
// would repeat the request's effects, so fetch_get reads on from here.
type keptReplies struct {
	mu      sync.Mutex
	replies []keptReply // oldest first
}

type keptReply struct {
	url  string
	body body
}

// keep returns the URL under which b is found. It is random, since callers share this process.
func (k *keptReplies) keep(b body) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.replies) == maxKept {
		k.replies = slices.Delete(k.replies, 0, 1)
	}
	url := keptScheme + rand.Text()
	k.replies = append(k.replies, keptReply{url, b})
	return url
}

func (k *keptReplies) find(url string) (body, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, reply := range k.replies {
		if reply.url == url {
			return reply.body, nil
		}
	}
	return body{}, errors.New("that reply is no longer kept; if its request is safe to repeat, make it again")
}
