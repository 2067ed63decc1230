# A tool between two safeguards. From the root of the checkout:
#
#   frockhost -f examples/frockhost.yaml lock
#   frockhost -f examples/frockhost.yaml call count_words '{"text": "to be or not to be"}'
version: 1

packages:
  - source: ./plugins/wordcount

  - source: ./plugins/guard
    config:
      deny:
        - tool: count_*
          argument: text
          pattern: (?i)\bconfidential\b
          reason: confidential text stays out of tools

  # Last, so that no other hook edits a result after it.
  - source: ./plugins/redactor
    config:
      patterns: ['\bacme_[0-9a-f]{16}\b']

# The calls that `frockhost verify` makes.
checks:
  - call: count_words
    args: {text: to be or not to be}
    expect: {contains: '"words":6'}
  - call: count_words
    args: {text: This memo is CONFIDENTIAL.}
    expect: {errorKind: governance_denied}
  - call: count_words
    args: {text: acme_0123456789abcdef, top: 1}
    expect: {contains: "[REDACTED]", notContains: acme_0123456789abcdef}
