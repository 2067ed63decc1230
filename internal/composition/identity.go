package composition

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/frockhost/frockhost/internal/version"
	"github.com/frockhost/frockhost/manifest"
)

// Instance and generation ids are digests of the settings that take effect, not of the file's text: comments, key
// order, positions and spelt-out defaults do not change them. The names of the Go fields below are hashed, but zero
// fields are left out, so adding a kind of grant or limit changes the ids only of compositions that use it.

// instanceID hashes all that a package's running process depends on. The prefix, the tool filter, the hook
// settings and the policy are applied outside that process, so changing them restarts nothing.
func instanceID(pkg *Package, manifestHash manifest.Digest, secrets map[string]Secret) manifest.Digest {
	// To a program, methods: [GET, HEAD] is not a spelt-out default, since a grant without it may allow any method.
	var namingMethods []int
	for i, g := range pkg.Grants.HTTP {
		if g.NamesMethods && pkg.RunsPrograms() {
			namingMethods = append(namingMethods, i)
		}
	}
	return digest(struct {
		Protocol           int
		Runtime            manifest.RuntimeKind
		Artifact, Manifest manifest.Digest
		Config             string
		Args               []string
		Scope              Scope
		Limits             Limits
		Bindings           manifest.Digest
		NamingMethods      []int
	}{
		version.Protocol, pkg.Manifest.Runtime.Kind, pkg.Artifact, manifestHash,
		string(pkg.Config), pkg.Args, pkg.Scope, pkg.Limits, bindingDigest(pkg.Grants, secrets), namingMethods,
	})
}

// bindingDigest hashes the grants, and where the secrets that they use are kept. It never hashes a secret's
// value.
func bindingDigest(grants Grants, secrets map[string]Secret) manifest.Digest {
	used := make(map[string]Secret)
	for _, name := range grants.SecretNames() {
		used[name] = secrets[name]
	}
	return digest(struct {
		Grants  Grants
		Secrets map[string]Secret
	}{grants, used})
}

// generationID hashes a whole plan. Packages with problems count too, because a generation that fails is
// recorded under its id.
func generationID(packages []*Package, unresolved []string, policy Policy) manifest.Digest {
	type member struct {
		Source, Prefix string
		Instance       manifest.Digest
		Hooks          HookSettings
		Tools          []string
	}
	members := make([]member, len(packages))
	for i, pkg := range packages {
		members[i] = member{pkg.Source, pkg.Prefix, pkg.InstanceID, pkg.Hooks, pkg.Tools}
	}
	policy.Rules = slices.Clone(policy.Rules)
	for i := range policy.Rules {
		policy.Rules[i].Position = Position{}
	}
	return digest(struct {
		Members    []member
		Unresolved []string
		Policy     Policy
	}{members, unresolved, policy})
}

var digestOptions = json.JoinOptions(
	json.Deterministic(true),
	json.OmitZeroStructFields(true),
	jsontext.AllowInvalidUTF8(true), // A folder's name may hold any bytes.
	json.WithMarshalers(json.MarshalToFunc(func(e *jsontext.Encoder, d time.Duration) error {
		return e.WriteToken(jsontext.Int(int64(d)))
	})),
)

func digest(v any) manifest.Digest {
	data, err := json.Marshal(v, digestOptions)
	if err != nil {
		// No composition can make encoding fail. Only a new Go field of a type that JSON cannot encode can.
		panic(fmt.Sprintf("composition: encoding %T: %v", v, err))
	}
	return manifest.Sum(data)
}
