package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	awssdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"github.com/twmb/franz-go/pkg/sr"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/web"
	"github.com/lakeweir/lakeweir/internal/live/httpapi"
	"github.com/lakeweir/lakeweir/internal/live/kafka/registry"
)

// Security is kafka.Security, which converts to it.
type Security struct {
	TLS                       bool
	CAFile, CertFile, KeyFile string
	SASL                      string
	Username, Password        string
}

// errURL does not quote the URL, in which someone may have put a password.
var errURL = errors.New("the Kafka URL cannot be read; write kafka://HOST:PORT, with commas between brokers, " +
	"and set KAFKA_USERNAME and KAFKA_PASSWORD for a user")

func parseURL(text string) (brokers []string, err error) {
	list, isKafka := strings.CutPrefix(text, "kafka://")
	list = strings.TrimSuffix(list, "/")
	if !isKafka || strings.ContainsAny(list, "@/?# ") {
		return nil, errURL
	}
	for broker := range strings.SplitSeq(list, ",") {
		address, err := url.Parse("//" + broker)
		if err != nil || address.Hostname() == "" {
			return nil, errURL
		}
		brokers = append(brokers, net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "9092")))
	}
	return brokers, nil
}

// dial settles how the brokers and the registry are reached.
func (f *Follower) dial(address string) error {
	brokers, err := parseURL(address)
	if err != nil {
		return err
	}
	s := f.Security
	secure, err := s.tlsConfig()
	if err != nil {
		return err
	}
	f.client = []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("lakeweir"), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(3 * time.Second), kgo.MetadataMinAge(250 * time.Millisecond),
	}
	encrypted := s.TLS || s.CAFile != "" || s.CertFile != ""
	if encrypted {
		f.client = append(f.client, kgo.DialTLSConfig(secure))
	}
	if s.SASL != "" {
		isRemote := func(broker string) bool { return !httpapi.IsLoopback(broker) }
		if !encrypted && !f.Env.PlainHTTP && !strings.HasPrefix(s.SASL, "scram") && slices.ContainsFunc(brokers, isRemote) {
			return option.Errorf("the secret would reach the brokers unencrypted; give {kafka-tls}, or {plain-http} if the network is trusted")
		}
		mechanism, err := s.mechanism(f.Env.PlainHTTP)
		if err != nil {
			return err
		}
		f.client = append(f.client, kgo.SASL(mechanism))
	}
	if f.SchemaRegistry != "" {
		f.registry, err = newRegistry(f.SchemaRegistry, secure, f.Env.PlainHTTP)
	}
	return err
}

func (s Security) tlsConfig() (*tls.Config, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CAFile != "" {
		authorities, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, err
		}
		if secure.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s has no certificate in PEM", s.CAFile)
		}
	}
	if s.CertFile != "" || s.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, option.Errorf("{kafka-cert} and {kafka-key}: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return secure, nil
}

func (s Security) mechanism(plainHTTP bool) (sasl.Mechanism, error) {
	user, password := cmp.Or(s.Username, os.Getenv("KAFKA_USERNAME")), cmp.Or(s.Password, os.Getenv("KAFKA_PASSWORD"))
	token := os.Getenv("KAFKA_OAUTH_TOKEN")
	switch {
	case !slices.Contains([]string{"plain", "scram-sha-256", "scram-sha-512", "oauth", "aws-iam"}, s.SASL):
		return nil, option.Errorf("{sasl} %q is not plain, scram-sha-256, scram-sha-512, oauth or aws-iam", s.SASL)
	case s.SASL == "aws-iam":
		return awsMechanism(), nil
	case s.SASL == "oauth" && token != "":
		return oauth.Auth{Token: token}.AsMechanism(), nil
	case s.SASL == "oauth":
		return oauthMechanism(user, password, plainHTTP)
	case user == "" || password == "":
		return nil, option.Errorf("{sasl %s} needs a user; set KAFKA_USERNAME and KAFKA_PASSWORD", s.SASL)
	case s.SASL == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case s.SASL == "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	default:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
}

func awsMechanism() sasl.Mechanism {
	load := sync.OnceValues(func() (awssdk.Config, error) { return config.LoadDefaultConfig(context.Background()) })
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		settings, err := load()
		if err != nil {
			return aws.Auth{}, err
		}
		c, err := settings.Credentials.Retrieve(ctx)
		return aws.Auth{AccessKey: c.AccessKeyID, SecretKey: c.SecretAccessKey, SessionToken: c.SessionToken}, err
	})
}

func oauthMechanism(id, secret string, plainHTTP bool) (sasl.Mechanism, error) {
	client := clientcredentials.Config{
		ClientID: id, ClientSecret: secret, TokenURL: os.Getenv("KAFKA_OAUTH_TOKEN_URL"), Scopes: strings.Fields(os.Getenv("KAFKA_OAUTH_SCOPE")),
	}
	if client.TokenURL == "" || id == "" {
		return nil, option.Errorf("{sasl oauth} needs KAFKA_OAUTH_TOKEN, or else KAFKA_OAUTH_TOKEN_URL " +
			"with the client's id and secret in KAFKA_USERNAME and KAFKA_PASSWORD")
	}
	if err := web.CheckPrivate(client.TokenURL); err != nil && !plainHTTP {
		return nil, err
	}
	extensions := map[string]string{}
	for _, pair := range strings.FieldsFunc(os.Getenv("KAFKA_OAUTH_EXTENSIONS"), func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(pair, "=")
		extensions[name] = value
	}
	tokens := client.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, web.NewClient()))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: extensions}, nil
	}), nil
}

func newRegistry(address string, secure *tls.Config, plainHTTP bool) (*registry.Registry, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" {
		return nil, option.Errorf("{schema-registry} is no URL such as https://HOST:8081")
	}
	password, _ := parsed.User.Password()
	user, token := cmp.Or(parsed.User.Username(), os.Getenv("SCHEMA_REGISTRY_USERNAME")), os.Getenv("SCHEMA_REGISTRY_TOKEN")
	parsed.User = nil
	if err := web.CheckPrivate(parsed.String()); err != nil && user+token != "" && !plainHTTP {
		return nil, err
	}
	transport := web.NewTransport()
	transport.TLSClientConfig = secure.Clone()
	options := []sr.ClientOpt{sr.URLs(strings.TrimSuffix(parsed.String(), "/")), sr.HTTPClient(&http.Client{Transport: transport, Timeout: time.Minute})}
	if user != "" {
		options = append(options, sr.BasicAuth(user, cmp.Or(password, os.Getenv("SCHEMA_REGISTRY_PASSWORD"))))
	} else if token != "" {
		options = append(options, sr.BearerToken(token))
	}
	client, err := sr.NewClient(options...)
	return registry.New(client), err
}
