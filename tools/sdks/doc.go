// Package sdks tests the fakes in host/model/fakeapi against the vendors' own Go SDKs. Each SDK makes requests that its
// fake must accept, and parses what the fake sends. It is a module apart, so that frockhost does not depend on them.
//
// Only the Responses API is tested by default. The clients of the other two APIs take minutes to compile, so their tests
// need the build tag allsdks.
package sdks
