# The same agent with a model that Ollama serves. From the root of the checkout:
#
#   frockhost -f examples/agent/local.yaml lock
#   frockhost -f examples/agent/local.yaml run /review
version: 1

packages:
  - source: builtin:files
    grants:
      workspace: [{path: ./notes}]

  - source: ../plugins/coach
    config:
      shortcuts: {/review: Review the notes and list what is wrong with them.}
      rules: [Cite the file for each claim.]
      lookFirst: 1
      review: Check your answer against the request.

  - source: ../plugins/redactor

agent:
  model: {provider: openai, name: "qwen3:8b", baseURL: "http://127.0.0.1:11434/v1", contextWindow: 32768}
