package credential_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/frockhost/frockhost/internal/credential"
)

// The cases show each credential between « and ».
var unmark = strings.NewReplacer("«", "", "»", "")

func marked(text string, spans []credential.Span) string {
	return credential.Replace(text, spans, func(s credential.Span) string { return "«" + text[s.Start:s.End] + "»" })
}

func TestCredentialsInVariablesAreFoundByNameAndByShape(t *testing.T) {
	for _, line := range []string{
		`GITHUB_TOKEN=«tulip»`, `PGPASSWORD=«a b;c»`, `apiKey=«x»`, `DB_PASS=«/hunter2»`, `AUTH_HEADER=Bearer «tulip»`,
		`AWS_SECRET_ACCESS_KEY=«/aB3dE/K7MDENG+bPxRfiCY»`, `PIN=«4711»`, `TOKEN=${secret:user}«:tulip»`,
		`X=«ghp_tuliptuliptulip»`, `X=«0f3a9c1e77b24d58»`, `X=«wJalr/XUtnF/EMIK7/MDENG/bPxRf»`, `X=Bearer «tulip»`, `X=«AC0f3a9c1e77b24d58/key:tulip»`,
		`X=«123e4567-e89b-12d3-a456-426614174000»`, `X=«-----BEGIN PRIVATE KEY----- abc»`,
		`DATABASE_URL=postgres://ada:«p@s/s#»@db.example.com:5432/shop?sslmode=require`, `URL=redis://:«tulip»@localhost`,
		`URL=postgres://${secret:user}:«tulip»@db/shop`, `URL=postgres://token:«tulip»@db/shop`,
		`URL=https://«tulip»@example.com/x`, `URL=https://example.com/mcp?profile=a&exaApiKey=«tulip»&b=c`,
		`URL=https://example.com/s/«Zk3Jd8Qm2Lx9»/mcp`, `DSN=ada:«tulip»@tcp(db:3306)/shop`,
		`DB=Server=db;User Id=ada;Password=«tu lip»;Encrypt=true`, `DB=host=db password=«tulip» user=ada`,
		`HEADERS={"Authorization": "Bearer «tu\"lip»", "Notion-Version": "2022-06-28"}`,
		`MIN_IO_SECRET=«tulip»`, `NO_IP_PASSWORD=«tulip»`, `DB=./shop.db?_auth_pass=«tulip»&mode=ro`, `DB=Uid=ada;Pwd=«{tu;lip}»;Port=1`,

		`TOKEN=${secret:token}`, `AUTH=Bearer ${secret:a1b2c3d4e5f6a7b8c9}`, `URL=postgres://ada:${secret:pw}@db/shop`, `AUTH=${secret:a}:${secret:b}`,
		`TOKEN=`, `USE_AUTH=true`, `MAX_TOKENS=4096`, `TOKEN_FILE=token.txt`, `GOOGLE_APPLICATION_CREDENTIALS=/home/ada/key.json`,
		`MODEL=claude-3-5-sonnet-20241022`, `DATA=/tmp/TestImport1234567890/001`, `FILE=${home}/memory.jsonl`, `TOOLS=getUserByIdAndName,list_issues`,
		`URL=https://a1b2c3d4e5f6a7b8.example.com:8443/@scope/x`, `URL=postgres://ada@db/shop`, `HOST=a1b2c3d4e5f6a7b8.example.com`, `REGION=us-east-1`,
	} {
		name, want, _ := strings.Cut(line, "=")
		value := unmark.Replace(want)
		if got := marked(value, credential.InValue(name, value)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestAVariableThatMayHoldAnythingIsACredentialUnlessItShowsOtherwise(t *testing.T) {
	for _, line := range []string{
		`SHOP=«tulip»`, `KENNWORT=«tu lip»`, `X=«471108»`, `ORACLE=«ada/tulip@db»`, `X=«tu:li@p»`, `DB_URL=redis://:«tulip»@db`, `TEAM_ID=«0f3a9c1e77b24d58»`,

		`LOG_LEVEL=warn`, `NODE_ENV=production`, `PGUSER=ada`, `PGDATABASE=shop`, `AWS_PROFILE=work`, `SLACK_CHANNEL_IDS=C01,C02`, `GITHUB_TOOLSETS=repos`,
		`X=true`, `X=8080`, `X=./notes`, `X=https://example.com`, `X={"headless": true}`, `X=--as=${secret:a}`, `X=`,
	} {
		name, want, _ := strings.Cut(line, "=")
		value := unmark.Replace(want)
		if got := marked(value, credential.InVariable(name, value)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestCredentialsInArgumentsAreFoundAfterTheirFlags(t *testing.T) {
	for _, want := range [][]string{
		{"--token", "«tulip»", "notes"}, {"--api-key=«tu lip»"}, {"-p", "«tulip»"}, {"-u", "«ada:tulip»"}, {`API_KEY="«tulip»"`},
		{"--header", "X-Tenant: «tulip»"}, {"--header=Authorization:Bearer «tulip»"}, {"-e", "DB_PASSWORD=«tu lip»"},
		{"--config", `{"braveApiKey":"«tulip»","count":3}`}, {"--url=mysql://ada:«tulip»@db/shop"}, {"--password", "«-tulip9»"},
		{"-p", "3000", "-t", "stdio"}, {"--no-auth", "notes"}, {"--auth", "--verbose"}, {"--key-file", "key.pem"}, {"--viewport-size", "1440x900"},
	} {
		var args, got []string
		for _, arg := range want {
			args = append(args, unmark.Replace(arg))
		}
		for i, spans := range credential.InArgs(args) {
			got = append(got, marked(args[i], spans))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAPasswordIsFoundInAConnectionStringThatIsNoURL(t *testing.T) {
	for _, want := range []string{
		`scott/«tulip»@localhost:1521/XE`, `jdbc:oracle:thin:scott/«tulip»@localhost:1521/XE`, `jdbc:oracle:oci:scott/«tu/lip»@main`,
		`scott/«tulip»@//10.0.0.1/XE`, `scott/«tulip»@10.0.0.1`, `c##scott[ada]/«tulip»@orcl as sysdba`, `scott/«"tu/l ip"»@(DESCRIPTION=(HOST=db))`,
		`ada:«tulip»@db`, `ada:«tu@lip»@master:5432/shop`, `ada:«tulip»@/shop`, `ada@shop:«tulip»@tcp6([::1]:3306)/shop`, `${secret:user}:«tulip»@db`,
		`{"dsn":"scott/«tulip»@db","owner":"ada@example.com"}`, `host=db password=«tulip» user=ada`, `host=db password = '«tu lip»'`,

		`@scope/name@1.2`, `@scope/name@beta`, `npm:@scope/name@next`, `name@1.2`, `owner/repo@v1.2.3-rc.1`, `owner/repo@main`, `example.com/a/b@dev`,
		`image:tag@sha256:abc`, `ada@example.com`, `mailto:ada@example.com`, `git@example.com:team/repo.git`, `jdbc:oracle:thin:@db:1521/XE`,
		`localhost:8080/users/@ada`, `scott/${secret:password}@db`, `node_modules/@scope/name`,
	} {
		value := unmark.Replace(want)
		for place, got := range map[string]string{
			"an argument": marked(value, credential.InArgs([]string{"--db", value})[1]),
			"a flag":      strings.TrimPrefix(marked("--db="+value, credential.InArgs([]string{"--db=" + value})[0]), "--db="),
			"a setting":   marked(value, credential.InVariable("DB_URL", value)),
		} {
			if got != want {
				t.Errorf("in %s: got %s, want %s", place, got, want)
			}
		}
	}
}

func TestAHeaderIsACredentialUnlessItsNameSaysOtherwise(t *testing.T) {
	for name, want := range map[string]string{
		"Authorization": "Basic «YTpi»", "X-Tenant": "«tulip»", "Accept": "application/json", "Notion-Version": "2022-06-28",
	} {
		value := unmark.Replace(want)
		if got := marked(value, credential.InHeader(name, value)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestAPasswordOfAnySpellingIsHiddenInAnAddress(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		password := rapid.StringMatching(`[a-zA-Z][a-zA-Z0-9!#%&*+/=?@^_-]{0,20}`).Draw(t, "password")
		if got := credential.Hide("postgres://ada:" + password + "@db/shop"); !strings.HasPrefix(got, "postgres://ada:***") || strings.Count(got, "*") != 3 {
			t.Fatalf("got %s", got)
		}
	})
}

func FuzzSpansAreInOrderAndWithinTheText(f *testing.F) {
	f.Add("--url", `postgres://a:${secret:b}c@d/e?token="f"&key=${x}`)
	f.Fuzz(func(t *testing.T, flag, value string) {
		for _, spans := range [][]credential.Span{credential.InArgs([]string{flag, value})[1], credential.InHeader(flag, value)} {
			end := 0
			for _, s := range spans {
				if s.Start < end || s.End <= s.Start || s.End > len(value) {
					t.Fatalf("%v in %q", spans, value)
				}
				end = s.End
			}
		}
	})
}
