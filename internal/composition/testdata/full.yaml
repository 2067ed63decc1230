# Every field of the file.
version: 1
platforms: [windows/amd64, darwin/arm64]
packages:
  - source: plugins/wordcount/
  - source: builtin:files
    grants:
      workspace:
        - {path: ./docs, access: read, exclude: ["*.env"]}
        - path: out é
          access: write
  - source: ./plugins/github
    prefix: gh_
    config: {org: acme, ids: [9007199254740993, 1.50]}
    limits:
      deadline: 20s
      deadlines: {search: 1m}
      memory: 1.5GiB
      cpu: 2s
      subRequests: 7
    hooks: {onFailure: block, deadline: 2s, tools: ["write_*"]}
    grants:
      store: true
      model: true
      notify: true
      schedule: true
      tools: [read_*]
      tcp: ["db.example.com:5432"]
      secrets: [db]
      http:
        - host: API.example.com
          methods: [post, GET]
          headers: {authorization: "Bearer ${secret:github}"}
          addresses: [10.1.2.3/8, 192.168.0.1]
          caFile: ca.pem
        - host: "*.example.org"
secrets:
  github: {env: GITHUB_TOKEN}
  db: {file: db.txt}
policy:
  default: deny
  rules:
    - {tool: "delete_*", action: ask}
    - {tool: gh_search, action: allow, args: {properties: {limit: {maximum: 50}}}, rate: 60/1m}
checks:
  - {call: count_words, args: {text: a b}, expect: {contains: 2, notContains: x, equals: "", isError: false}}
  - {call: write_file, expect: {errorKind: governance_denied}}
