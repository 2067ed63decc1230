version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - godox
    - intrange
    - makezero
    - mirror
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars

  settings:
    errcheck:
      exclude-functions:
        - (net/http.ResponseWriter).Write
        - io.WriteString
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,*testing.F,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: time-naming
        - name: unexported-return
        - name: var-declaration
    # Imports point one way: cmd → host/agent, host/mcpserver → host → run → mount → pipeline, instance, state →
    # internal/composition → manifest, and plugins → sdk → internal/guest → internal/wire. Tests may look further.
    depguard:
      rules:
        manifest:
          files: ["${base-path}/manifest/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/internal/composition, desc: composition imports manifest}
            - {pkg: github.com/frockhost/frockhost/host, desc: host imports manifest}
            - {pkg: github.com/frockhost/frockhost/sdk, desc: a manifest is data and needs no SDK}
        composition:
          files: ["${base-path}/composition/**", "${base-path}/internal/composition/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/host, desc: host imports composition}
            - {pkg: github.com/frockhost/frockhost/sdk, desc: composition runs nothing}
            - {pkg: github.com/frockhost/frockhost/internal/process, desc: composition runs nothing}
            - {pkg: os/exec, desc: composition runs nothing}
        sdk:
          files: ["${base-path}/sdk/**", "${base-path}/internal/guest/**", "${base-path}/internal/wire/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/composition, desc: every plugin would link it}
            - {pkg: github.com/frockhost/frockhost/internal/composition, desc: every plugin would link it}
            - {pkg: github.com/frockhost/frockhost/host, desc: host imports sdk}
            - {pkg: github.com/frockhost/frockhost/plugins, desc: plugins import sdk}
            - {pkg: github.com/frockhost/frockhost/internal/store, desc: a plugin reaches the store only through the host}
            - {pkg: github.com/cockroachdb/pebble, desc: every plugin would link it}
            - {pkg: github.com/hashicorp/go-plugin, desc: every plugin would be 5 MB larger}
            - {pkg: github.com/dop251/goja, desc: every plugin would link it}
            - {pkg: github.com/evanw/esbuild, desc: every plugin would link it}
        internal:
          files: ["${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/host, desc: host imports internal}
            - {pkg: github.com/frockhost/frockhost/plugins, desc: only cmd links plugins}
            - {pkg: oras.land, desc: only host/registry links a registry client}
        store-users:
          files: ["${base-path}/cmd/**", "${base-path}/host/*.go", "${base-path}/host/agent/**", "${base-path}/host/mcpserver/**", "${base-path}/host/internal/binding/**", "${base-path}/host/internal/mount/**", "${base-path}/host/internal/pipeline/**", "${base-path}/host/internal/project/**", "${base-path}/host/internal/run/**", "${base-path}/internal/journal/**", "${base-path}/internal/store/*.go", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/internal/store/pebblestore, desc: only package state knows the back end}
            - {pkg: github.com/cockroachdb/pebble, desc: use the contracts in internal/store}
        calls:
          files: ["${base-path}/host/internal/caller/**", "${base-path}/host/internal/pipeline/**", "${base-path}/host/internal/policy/**", "${base-path}/host/internal/waterfall/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/host/internal/instance, desc: a call reaches processes through an Executor or a Handler}
            - {pkg: github.com/frockhost/frockhost/host/internal/speculate, desc: speculate imports pipeline}
            - {pkg: github.com/frockhost/frockhost/host/internal/state, desc: a call writes only to its journal}
        programs:
          files: ["${base-path}/host/internal/program/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/host/internal/binding/, desc: what a grant opens is in fsgrant}
        host:
          files: ["${base-path}/host/*.go", "${base-path}/host/internal/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/host/agent, desc: agent imports host}
            - {pkg: github.com/frockhost/frockhost/host/mcpserver, desc: mcpserver imports host}
            - {pkg: github.com/frockhost/frockhost/host/model/, desc: cmd hands the host its providers}
            - {pkg: github.com/frockhost/frockhost/plugins, desc: cmd hands the host its builtins}
            - {pkg: github.com/anthropics, desc: cmd hands the host its providers}
            - {pkg: github.com/sashabaranov, desc: cmd hands the host its providers}
            - {pkg: github.com/dop251/goja, desc: scripts run in a plugin}
            - {pkg: github.com/frockhost/frockhost/host/bundler, desc: cmd hands the host its bundler}
            - {pkg: github.com/evanw/esbuild, desc: cmd hands the host its bundler}
            - {pkg: github.com/frockhost/frockhost/host/registry, desc: cmd hands the host its registry client}
            - {pkg: oras.land, desc: cmd hands the host its registry client}
            - {pkg: github.com/prometheus, desc: cmd hands the host a trace}
        plugins:
          files: ["${base-path}/plugins/**", "!$test"]
          deny:
            - {pkg: github.com/frockhost/frockhost/composition, desc: a plugin knows only the SDK}
            - {pkg: github.com/frockhost/frockhost/internal/composition, desc: a plugin knows only the SDK}
            - {pkg: github.com/frockhost/frockhost/host, desc: a plugin knows only the SDK}
        example-plugins:
          files: ["${base-path}/examples/plugins/**"]
          deny:
            - {pkg: github.com/frockhost/frockhost/composition, desc: a plugin knows only the SDK}
            - {pkg: github.com/frockhost/frockhost/host, desc: a plugin knows only the SDK}
        examples:
          files: ["${base-path}/examples/**"]
          deny:
            - {pkg: github.com/frockhost/frockhost/internal, desc: an example must build when copied to another module}

  exclusions:
    generated: strict
    presets:
      - std-error-handling # unchecked Close, Flush, Remove and the print family
    rules:
      - path: (^|/)internal/
        linters: [revive]
        text: "^exported: "

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
