version: 1
pace: 1000
replies:
  - Hello there.
