# Plugins are built with these two settings. Exporting them lets every target, and every program that
# a test builds, share one compiled copy of the dependencies. Only the race detector needs cgo.
export CGO_ENABLED := $(if $(filter -race,$(TESTFLAGS)),1,0)
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# A race-built program otherwise sleeps for a second as it exits, and tests start hundreds.
export GORACE := atexit_sleep_ms=0

# Pinned in tools/go.mod and built on first use. Set these to use copies that you have.
GOLANGCI_LINT ?= go tool -modfile=tools/go.mod golangci-lint
BUF ?= go tool -modfile=tools/go.mod buf

PLATFORMS := darwin/arm64 linux/arm64 windows/amd64

.PHONY: build install demo test sdks lint generate bench soak fuzz dist typecheck cross

build:
	go build -o bin/ ./cmd/frockhost

install:
	go install ./cmd/frockhost

demo: build
	@sh examples/demo/demo.sh

# For example: make test TESTFLAGS=-race
test:
	go test $(TESTFLAGS) ./...

# Has the vendors' SDKs parse what the fake model APIs send. For all three APIs: make sdks TESTFLAGS=-tags=allsdks
sdks:
	go -C tools/sdks test $(TESTFLAGS) .

lint:
	$(GOLANGCI_LINT) run ./...

generate:
	go -C tools build -o ../bin/tools/ \
		google.golang.org/protobuf/cmd/protoc-gen-go google.golang.org/grpc/cmd/protoc-gen-go-grpc
	PATH="$(CURDIR)/bin/tools:$$PATH" $(BUF) generate internal/wire \
		--template internal/wire/buf.gen.yaml --output internal/wire

# For example: make bench BENCHFLAGS=-quick
bench:
	go run ./bench $(BENCHFLAGS)

# `make test` runs this for a few seconds.
SOAKTIME ?= 3m
soak:
	go test ./soak -count=1 -v -timeout=0 -soak=$(SOAKTIME)

# Runs each fuzz target in turn. For example: make fuzz FUZZTIME=10s FUZZ=./manifest
FUZZTIME ?= 2m
FUZZ ?= ./...
fuzz:
	@sh tools/fuzz.sh $(FUZZTIME) $(FUZZ)

# For example: make dist DISTFLAGS='-platforms linux/amd64'
dist:
	go run $(filter-out %_test.go,$(wildcard tools/dist/*.go)) $(DISTFLAGS)

# Checks the sources for the other platforms, in seconds.
typecheck:
	go run tools/typecheck/main.go $(PLATFORMS)

# Checks that everything compiles and links. The programs are thrown away, so they are not optimised.
cross:
	@set -e; for platform in $(PLATFORMS); do \
		echo "$$platform"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} \
			go build -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' ./...; \
	done
