# The same agent with a model of OpenAI's, which needs OPENAI_API_KEY. From the root of the checkout:
#
#   frockhost -f examples/agent/openai.yaml lock
#   frockhost -f examples/agent/openai.yaml run /review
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
  model: {provider: openai, name: gpt-5.6-sol, effort: low}
