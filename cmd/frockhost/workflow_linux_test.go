package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"
)

// A workflowStep is a step of a GitHub job. Run is empty if the step uses an action.
type workflowStep struct {
	If, Run string
	Env     map[string]string
	Dir     string `yaml:"working-directory"`
}

// TestTheWorkflowPassesOnAFreshClone runs the workflow's scripts as GitHub does. Only the actions are left out, and a
// link stands in for the checkout of frockhost.
func TestTheWorkflowPassesOnAFreshClone(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"actionlint", "shellcheck", "bash"} { // actionlint hands the scripts to shellcheck.
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	r := startRegistries(t)
	author := newcomer(t, r.Env()...)
	author.do(0, "add npm:example-greeter")
	author.do(0, "add pypi:example-greeter --id snake --prefix snake_")
	author.do(0, "init --ci")

	runner := author.colleague(r.Env()...)
	runner.run(runner.command("actionlint", runner.path(".github/workflows/frockhost.yml")))
	checkout, err := filepath.Abs(repository)
	runner.check(err)
	runner.check(os.Symlink(checkout, runner.path(".frockhost-source")))
	var workflow struct {
		Jobs map[string]struct{ Steps []workflowStep }
	}
	runner.check(yaml.Unmarshal([]byte(readFile(t, runner.path(".github/workflows/frockhost.yml"))), &workflow))

	bin, outputs := t.TempDir(), filepath.Join(t.TempDir(), "outputs")
	writeFile(t, filepath.Join(bin, "sudo"), "#!/bin/sh\n") // A test must leave the machine's settings alone.
	runner.check(os.Chmod(filepath.Join(bin, "sudo"), 0o755))
	var last []byte
	for _, step := range workflow.Jobs["verify"].Steps {
		if step.Run == "" || step.If != "" { // The one script with a condition reports a missing setting.
			continue
		}
		cmd := runner.command("bash", "-e", "-c", step.Run)
		cmd.Dir = runner.path(step.Dir)
		cmd.Env = append(append(cmd.Env, runner.env...), "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"), "GITHUB_OUTPUT="+outputs)
		for name, value := range step.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		last, err = cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s\n%v:\n%s", step.Run, err, last)
		}
	}
	if !strings.Contains(string(last), "PASS: 2 packages") {
		t.Errorf("the last step printed:\n%s", last)
	}
	if got := readFile(t, outputs); !regexp.MustCompile(`^go=stable\npython<<END\n3\.\d+\nEND\n$`).MatchString(got) {
		t.Errorf("the actions are told to set up:\n%s", got)
	}
}
