package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/internal/text"
)

// approvalForm has a required field, because some clients accept a form with no fields without showing it.
const approvalForm = `{"type":"object","properties":{"approve":{"type":"boolean","title":"Allow this call"}},"required":["approve"]}`

// approvalRequest returns the elicitation that asks a user to allow a call. It shows the arguments exactly as the tool
// would get them.
func approvalRequest(ask host.Approval) (host.Message, error) {
	var arguments bytes.Buffer
	if err := json.Indent(&arguments, ask.Call.Arguments, "", "  "); err != nil {
		return host.Message{}, err
	}
	message := fmt.Sprintf("Allow this call to %s? It needs your approval: %s\n\n%s",
		ask.Call.Name, text.Line(ask.Reason), text.Block(arguments.String()))
	form := object{"mode": encode("form"), "message": encode(message), "requestedSchema": json.RawMessage(approvalForm)}
	return host.Message{Method: methodElicit, Params: encode(form)}, nil
}

// approves reports whether an answer to the approval form allows the call.
func approves(answer json.RawMessage) bool {
	members := parseObject(answer)
	return members.text("action") == "accept" && string(parseObject(members["content"])["approve"]) == "true"
}

// approve asks the client's user to allow a call, and waits for the answer. A client that does not support elicitation
// causes an error, which denies the call.
func (x *exchange) approve(ctx context.Context, ask host.Approval) (bool, error) {
	q, err := approvalRequest(ask)
	if err != nil {
		return false, err
	}
	answers, err := x.Ask(ctx, []host.Message{q})
	return err == nil && approves(answers[0]), err
}

// approveLater has the host store the question, which then becomes the exchange's result in place of the call's denial.
func (x *exchange) approveLater(ctx context.Context, ask host.Approval) (bool, error) {
	if ask.Nested { // The call's caller may have had effects already, so it cannot begin again.
		return x.approve(ctx, ask)
	}
	q, err := approvalRequest(ask)
	if err == nil {
		err = x.canAsk(q)
	}
	if err != nil {
		return false, err
	}
	q.Key = approvalKey
	x.rounds.deferred.Store(inputRequired(storedPrefix+ask.ID, []host.Message{q}))
	return false, host.ErrDeferred
}
