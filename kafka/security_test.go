package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/kafka"
)

func TestBrokersAreReachedByTLSAndSASL(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of its certificate
	lender.Close()
	files := map[string]*pem.Block{"cert": {Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}, "key": {Type: "PRIVATE KEY"}}
	f := newFixture(t, lakeweir.Definition{}, kfake.EnableSASL(), kfake.TLS(&tls.Config{Certificates: lender.TLS.Certificates, ClientAuth: tls.RequireAnyClientCert}),
		kfake.Superuser("PLAIN", "me", "secret"), kfake.Superuser("SCRAM-SHA-256", "me", "secret"), kfake.Superuser("SCRAM-SHA-512", "me", "secret"))
	var err error
	files["key"].Bytes, err = x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	f.check(err)
	folder := t.TempDir()
	for name, block := range files {
		f.check(os.WriteFile(filepath.Join(folder, name), pem.EncodeToMemory(block), 0o600))
	}
	trusting := lender.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	trusting.Certificates = lender.TLS.Certificates
	f.producer = f.client(kgo.DialTLSConfig(trusting), kgo.SASL(plain.Auth{User: "me", Pass: "secret"}.AsMechanism()))
	f.options.Security = kafka.Security{TLS: true}
	f.refuses("--kafka-ca")
	for i, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		f.sendIDs(i)
		f.options.Security = kafka.Security{
			CAFile: folder + "/cert", CertFile: folder + "/cert", KeyFile: folder + "/key", SASL: mechanism, Username: "me", Password: "secret",
		}
		f.once()
	}
	f.want("0", "1", "2")
	f.options.Security.Password = "wrong"
	f.refuses("--sasl")
}

// The fake knows neither mechanism, so it is only made to take their first message, and refuse it.
func TestOAuthAndIAMSendTheirCredentials(t *testing.T) {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s-%s"}`, id, secret)
	}))
	defer issuer.Close()
	for name, value := range map[string]string{
		"KAFKA_OAUTH_TOKEN_URL": issuer.URL, "KAFKA_USERNAME": "id", "KAFKA_PASSWORD": "secret", "KAFKA_OAUTH_TOKEN": "",
		"AWS_ACCESS_KEY_ID": "AKIDTEST", "AWS_SECRET_ACCESS_KEY": "test", "AWS_REGION": "eu-north-1", "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	for mechanism, want := range map[string]string{"oauth": "auth=Bearer id-secret", "aws-iam": "AKIDTEST/"} {
		f := newFixture(t, lakeweir.Definition{})
		var sent atomic.Value
		f.cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
			f.cluster.KeepControl()
			switch answer := request.ResponseKind().(type) {
			case *kmsg.SASLHandshakeResponse:
				return answer, nil, true
			case *kmsg.SASLAuthenticateResponse:
				sent.Store(string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
				answer.ErrorCode = kerr.SaslAuthenticationFailed.Code
				return answer, nil, true
			default:
				return nil, nil, false
			}
		})
		f.options.Security.SASL = mechanism
		f.refuses("--sasl")
		if got, _ := sent.Load().(string); !strings.Contains(got, want) {
			t.Errorf("%s sent %q", mechanism, got)
		}
	}
}

func TestMistakesShowBeforeAnyConnection(t *testing.T) {
	t.Parallel()
	one := []kafka.Topic{{Name: "t"}}
	for want, o := range map[string]kafka.Options{
		"--topics":          {},
		"neither a topic":   {Topics: []kafka.Topic{{Name: "../t"}}},
		"--schema-registry": {Topics: one, ValueFormat: "avro"},
		"--start":           {Topics: one, Start: "yesterday"},
		"--share":           {Topics: one, Share: 3, Shares: 2},
		"--record-columns":  {Topics: one, RecordColumns: []string{"value"}},
		"--envelope":        {Topics: one, EpochUnits: []string{"ms"}},
		"--kafka-key":       {Topics: one, Security: kafka.Security{CertFile: "none"}},
		"--kafka-tls":       {Topics: one, Security: kafka.Security{SASL: "plain", Username: "me", Password: "secret"}},
	} {
		// NewFollower reaches nothing.
		if _, err := kafka.NewFollower("kafka://broker.invalid", t.TempDir(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := kafka.NewFollower("kafka://me:secret@127.0.0.1", t.TempDir(), kafka.Options{Topics: one}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}
