version: 1
packages:
  - source: ./notes
    config: {owner: Zoë}
    grants: {store: true, notify: true, schedule: true}
    limits: {deadline: 10m}
  - source: ./greeter
  - source: builtin:code
    grants:
      tools: [recall]
policy:
  rules:
    - {tool: forget, action: ask}
agent:
  model: {provider: script, script: replies.yaml, contextWindow: 4000}
  speculate: [recall]
  subagents:
    reader:
      description: Reads the notes.
      tools: [recall]
      isolation: read_only
  milestones:
    phases:
      - id: draft
        criteria: [The draft is in the notes.]
        requiredEvidence: [remember]
        verifier: {tool: recall, args: {topic: draft}}
        unlocks: [publish, greet]
checks:
  - {call: greet, expect: {contains: hello}}
