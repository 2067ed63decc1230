package testplugin

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"runtime"
)

// Trailer returns the bytes to append to the test plugin's executable so that it plays the package s: s as JSON,
// then the length of that JSON.
func (s Spec) Trailer() ([]byte, error) {
	spec, err := json.Marshal(s)
	return binary.BigEndian.AppendUint32(spec, uint32(len(spec))), err
}

// OwnSpec reads the trailer of the running program, the one file that the sandbox lets it read.
func OwnSpec() (s Spec, err error) {
	path := "/proc/self/exe"
	if runtime.GOOS != "linux" {
		path, err = os.Executable()
		if err != nil {
			return s, err
		}
	}
	f, err := os.Open(path)
	if err != nil {
		return s, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return s, err
	}
	var length [4]byte
	end := info.Size() - int64(len(length))
	if _, err := f.ReadAt(length[:], end); err != nil {
		return s, err
	}
	spec := make([]byte, binary.BigEndian.Uint32(length[:]))
	if _, err := f.ReadAt(spec, end-int64(len(spec))); err != nil {
		return s, err
	}
	err = json.Unmarshal(spec, &s)
	return s, err
}
