package openai_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/openai"
	"github.com/frockhost/frockhost/sdk"
)

// A program usually puts New in host.Options.Providers. It can also call a provider directly, as here.
func ExampleNew() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		io.WriteString(w, `data: {"choices":[{"delta":{"content":"Hello"},"finish_reason":"stop"}]}`)
	}))
	defer server.Close()

	provider, err := openai.New(model.Config{Name: "local", BaseURL: server.URL + "/v1"})
	if err != nil {
		log.Fatal(err)
	}
	req := &model.Request{Messages: []model.Message{{Message: sdk.Message{Role: sdk.RoleUser, Text: "Hi"}}}}
	if _, err := provider.Stream(context.Background(), req, func(d model.Delta) { fmt.Print(d.Text) }); err != nil {
		log.Fatal(err)
	}
	// Output: Hello
}
