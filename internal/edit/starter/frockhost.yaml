# This file says which packages run and what each may touch. Paths start here.
#
#   frockhost new ./wordcount --lang go    start a package and list it below
#   frockhost lock                         build and pin; commit the lock
#   frockhost verify                       check that what runs is what is pinned
version: 1

# Hooks run in this order. Beside its source, a package may have a prefix for
# its tools, config, limits, hooks settings and grants.
packages: []

# For each call, the first rule that matches decides: allow, deny or ask.
#policy:
#  default: allow
#  rules:
#    - {tool: "delete_*", action: ask}

# Calls that verify makes.
#checks:
#  - {call: count_words, args: {text: a b}, expect: {contains: "2"}}

# The lock covers this machine and linux/amd64. Name any others here.
#platforms: [darwin/arm64]
