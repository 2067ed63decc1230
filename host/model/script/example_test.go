package script_test

import (
	"context"
	"fmt"
	"log"

	"github.com/frockhost/frockhost/host/model"
	"github.com/frockhost/frockhost/host/model/script"
)

func ExampleNew() {
	provider, err := script.New(model.Config{Script: "testdata/hello.yaml"})
	if err != nil {
		log.Fatal(err)
	}
	reply, err := provider.Stream(context.Background(), &model.Request{}, func(d model.Delta) { fmt.Printf("%q ", d.Text) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.Stop)
	// Output: "Hell" "o th" "ere." end_turn
}
