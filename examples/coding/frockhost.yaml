# A coding agent that is done only when the tests pass. It works on a copy of ./project in ./work, which
# git ignores. From the root of the checkout:
#
#   frockhost -f examples/coding/frockhost.yaml lock
#   frockhost -f examples/coding/frockhost.yaml run "Make the tests pass"
version: 1

packages:
  - source: builtin:files
    grants:
      workspace: [{path: ./work, access: write}]

  - source: builtin:command
    grants:
      workspace: [{path: ./work, access: write}]
      commands:
        # The two paths are what `go env GOROOT GOMODCACHE` prints.
        test: {argv: [go, test, ./...], read: [/usr/local/go, ~/go/pkg/mod], deadline: 5m}
        reset: {argv: [cp, -R, ../project/., .], read: [./project]}

policy:
  rules:
    # Fix the code, not the tests.
    - {tool: edit_file, action: allow, args: {properties: {path: {not: {pattern: _test\.go}}}}}
    - {tool: write_file, action: deny}
    - {tool: delete_file, action: deny}

agent:
  model: {provider: script, script: replies.yaml}
  milestones:
    phases:
      - id: green
        criteria: [The tests pass.]
        verifier: {tool: run_command, args: {name: test}}
