# Reads that finish while the model is still writing its script. From the root of the checkout:
#
#   frockhost -f examples/speculate/frockhost.yaml lock
#   frockhost -f examples/speculate/frockhost.yaml run "How long is each note?"
version: 1

packages:
  - source: builtin:files
    grants:
      workspace: [{path: ./notes}]

  - source: builtin:code
    grants:
      tools: ["*"]

agent:
  model: {provider: script, script: replies.yaml}
  speculate: [list_files, read_file]
