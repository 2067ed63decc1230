// Command plugin is a test plugin that behaves or misbehaves on request. Its argument says how to start, and
// each call's method says what to do.
package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"math/big"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/frockhost/frockhost/internal/wire"
)

var (
	kept  [][]byte
	files []*os.File
)

// init locks the thread so that main runs on the process's first thread.
func init() { runtime.LockOSThread() }

func main() {
	args := append(os.Args[1:], "", "")
	switch args[0] {
	case "chatty":
		fmt.Print("a banner\n", strings.Repeat("x", 100_000), "no newline")
	case "exit":
		fmt.Println("usage: not a plugin")
		fmt.Fprint(os.Stderr, "last \x1b[2Jwords")
		os.Exit(3)
	case "silent":
		fmt.Println("waiting")
		hang()
	case "headless":
		go wire.Serve(handle)
		syscall.Syscall(syscall.SYS_EXIT, 0, 0, 0)
	case "stock":
		serveStock()
		return
	case "spin":
		spin(time.Hour)
	case "say":
		fmt.Println(args[1])
		hang()
	case "link":
		check(os.Symlink(args[1], "socket"))
		fmt.Println("1|1|unix|socket|grpc")
		hang()
	case "mute", "certificate":
		l := must(net.Listen("unix", "socket"))
		if args[0] == "certificate" {
			fmt.Println("1|1|unix|socket|grpc|" + certificate())
			must(l.Accept()).Close()
			hang()
		}
		fmt.Println("1|1|unix|socket|grpc")
		conn := must(l.Accept())
		fmt.Println("accepted")
		io.Copy(io.Discard, conn)
	}
	wire.Serve(handle)
	if args[0] == "linger" {
		hang()
	}
	fmt.Fprintln(os.Stderr, "served")
}

func handle(ctx context.Context, req *wire.Request) (proto.Message, error) {
	var arg wrapperspb.StringValue
	check(req.Decode(&arg))
	if req.Method == "ask" {
		var reply wrapperspb.StringValue
		return &reply, req.Conn.Call(ctx, "question", &arg, &reply)
	}
	return wrapperspb.String(act(req, arg.GetValue())), nil
}

func act(req *wire.Request, arg string) string {
	const chunk = 1 << 20
	n, _ := strconv.Atoi(arg)
	switch req.Method {
	case "echo":
		return arg
	case "env":
		return strings.Join(os.Environ(), "\n")
	case "stdin":
		return string(must(io.ReadAll(os.Stdin)))
	case "scratch":
		check(os.WriteFile(os.TempDir()+"/note", []byte(arg), 0o600))
		return string(must(os.ReadFile("note"))) + " in " + must(os.Getwd())
	case "print":
		fmt.Println(arg)
	case "flood":
		for i := range n {
			fmt.Fprintln(os.Stderr, "line", i)
		}
	case "exit":
		os.Exit(n)
	case "panic":
		go func() { panic(arg) }()
		hang()
	case "hang up":
		req.Conn.Close(nil)
	case "child":
		child := exec.Command("/proc/self/exe", "silent")
		child.Stdout, child.Stderr = os.Stderr, os.Stderr
		child.SysProcAttr = &syscall.SysProcAttr{Setsid: arg == "daemon"}
		check(child.Start())
		return strconv.Itoa(child.Process.Pid)
	case "spin":
		spin(must(time.ParseDuration(arg)))
	case "heap":
		kept = append(kept, touch(make([]byte, n*chunk)))
	case "shared":
		memory := touch(must(syscall.Mmap(-1, 0, n*chunk, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED|syscall.MAP_ANON)))
		// The pages leave the resident set but are not freed, so the monitor must still count them.
		check(syscall.Madvise(memory, syscall.MADV_DONTNEED))
	case "files", "deleted", "mapped":
		dir := must(os.MkdirTemp("", ""))
		data := make([]byte, chunk)
		for range n {
			f := must(os.CreateTemp(dir, ""))
			must(f.Write(data))
			if req.Method != "files" {
				check(os.Remove(f.Name()))
			}
			if req.Method == "mapped" {
				must(syscall.Mmap(int(f.Fd()), 0, chunk, syscall.PROT_READ, syscall.MAP_PRIVATE))
			}
			if req.Method == "deleted" {
				files = append(files, f)
			} else {
				f.Close()
			}
		}
	case "nest":
		check(os.MkdirAll(strings.Repeat("d/", n), 0o700))
	case "hide":
		check(os.Mkdir("hidden", 0o300))
		check(os.WriteFile("hidden/file", nil, 0o600))
	default:
		panic("unknown action " + req.Method)
	}
	return ""
}

func touch(memory []byte) []byte {
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	return memory
}

// spin uses d of CPU time, however busy the machine is.
func spin(d time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	used := func() time.Duration {
		var u syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_THREAD, &u))
		return time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	for end := used() + d; used() < end; {
	}
}

func certificate() string {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	return base64.RawStdEncoding.EncodeToString(must(x509.CreateCertificate(rand.Reader, template, template, public, private)))
}

func hang() { time.Sleep(time.Hour) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
