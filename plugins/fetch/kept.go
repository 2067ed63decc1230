package fetch

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"
)

const (
	keptScheme = "reply:"
	maxKept    = 4 // Few replies are kept, because each may take 16 MiB.
)

// keptReplies holds the last bodies that fetch_request had to cut. Asking the server again for the rest
// would repeat the request's effects, so fetch_get reads on from here.
type keptReplies struct {
	mu      sync.Mutex
	replies []keptReply // The oldest reply comes first.
}

type keptReply struct {
	url  string
	body body
}

// keep stores a body and returns the URL at which fetch_get finds it. The URL is random, so that other callers
// who share this process cannot guess it.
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
