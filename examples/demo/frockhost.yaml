# A plugin that is granted nothing and tries to read files anyway.
version: 1
packages:
  - source: ./peek
