package openai

// This file holds the forms of tools and results that the two APIs share.

import (
	"encoding/base64"
	"encoding/json"

	"github.com/frockhost/frockhost/host/model/internal/api"
	"github.com/frockhost/frockhost/sdk"
)

const (
	maxID   = 40
	maxName = 64
)

// A function is a tool on offer, or a call to one.
type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Arguments   string          `json:"arguments,omitempty"`
}

func describe(t sdk.Tool) function {
	return function{Name: t.Name, Description: t.Description, Parameters: t.InputSchema}
}

// result returns the text of a tool's result, and its images as data URLs.
func result(res *sdk.Result) (text string, urls []string) {
	text, images := api.Result(res)
	if res != nil && res.IsError {
		text = "Error: " + text // Neither API has a field that marks a result as an error.
	}
	for _, image := range images {
		urls = append(urls, "data:"+image.MediaType+";base64,"+base64.StdEncoding.EncodeToString(image.Data))
	}
	return text, urls
}
