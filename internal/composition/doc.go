// Package composition reads what an operator declares: which packages run,
// what each may touch, and the policy that their tools are called under.
//
// [Load] reads the file, and [LoadLock] the lock that pins its packages' code.
// [File.Plan] joins a file with that code, checks each against the other, and
// gives the mount order and the ids of instances and generation. Nothing here
// starts a process or reads a secret.
//
// [LoadScript] reads the replies that a composition gives its scripted model.
//
// Values are not changed once they are returned, so they are safe for
// concurrent use. The slices and maps within them are shared: do not modify them.
package composition
