package pebblestore

import "golang.org/x/sys/unix"

func bootName() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }
