package wire

// A Preview says what a call would do to a file. It is the content of the reply to [MethodPreview], as JSON.
type Preview struct {
	// Before and After are the file's whole text, decoded. New says that the file does not exist yet.
	Before string `json:"before"`
	After  string `json:"after"`
	New    bool   `json:"new,omitempty"`
	// Shows names the call's arguments that have no effect but the difference between the two texts.
	Shows []string `json:"shows"`
}
