# An MCP server from npm, unchanged, behind a guard. docs/wrap.md has the commands
# that install and wrap it.
version: 1

packages:
  - source: ./server
    args: [./notes]
    tools: ["read_text_file", "list_*", "write_file"]
    grants:
      workspace: [{path: ./notes, access: write}]

  - source: ../plugins/guard
    config:
      deny:
        - tool: write_file
          argument: content
          pattern: (?i)\bpassword\b
          reason: passwords stay out of the notes

checks:
  - call: read_text_file
    args: {path: todo.md}
    expect: {contains: Water the plants.}
  - call: write_file
    args: {path: login.md, content: "password: hunter2"}
    expect: {errorKind: governance_denied}
