package pack

import "testing"

func TestAServersTreeIsHeldToItsPin(t *testing.T) {
	f := newFixture(t, "repo", map[string]string{
		"demo/frock.json":  `{"schemaVersion": 1, "id": "demo", "version": "1.0.0", "runtime": {"kind": "mcp", "command": ["node", "lib/main.js"]}}`,
		"demo/lib/main.js": "serve()",
	})
	pin := f.pin("darwin/arm64")
	if len(pin.Artifacts) != 1 || pin.Artifact("darwin/arm64") == "" {
		t.Errorf("the artifacts are %v, want one for every platform", pin.Artifacts)
	}
	f.must(f.compare(pin))

	f.edit("demo/lib/main.js", "serve", "swerve")
	f.wantProblem(f.compare(pin), "the artifact differs from the lock", `changed: "lib/main.js"`)
	f.must(f.fromLock(pin))
	f.edit("demo/frock.json", "1.0.0", "1.0.1")
	f.wantProblem(f.compare(pin), "frock.json differs from the lock", `changed: "lib/main.js"`)
	f.edit("demo/frock.json", "1.0.1", "1.0.0")

	f.forget()
	f.wantProblem(f.fromLock(pin), "the artifact differs from the lock", "run verify where the lock was made")

	f.write("demo/frockhost.yaml", "version: 1")
	f.wantProblem(f.fromSource(), "holds frockhost.yaml", "a folder of its own")
}
