package azure

import (
	"strings"
	"testing"
)

func TestCredentialsGoOnlyToTheirAccount(t *testing.T) {
	for _, name := range []string{"ACCOUNT", "SERVICE_ENDPOINT", "KEY", "SAS_TOKEN"} {
		t.Setenv("AZURE_STORAGE_"+name, "")
	}
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "AccountName=mine;AccountKey=a2V5==")
	vended := map[string]string{"adls.sas-token.lent.dfs.core.chinacloudapi.cn": "sig=x"}
	for server, want := range map[string]Options{
		"":                               {Account: "mine", Endpoint: "https://mine.blob.core.windows.net", Key: "a2V5=="},
		"mine.dfs.core.windows.net":      {Account: "mine", Endpoint: "https://mine.blob.core.windows.net", Key: "a2V5=="},
		"other.blob.core.windows.net":    {Account: "other", Endpoint: "https://other.blob.core.windows.net"},
		"lent.dfs.core.chinacloudapi.cn": {Account: "lent", Endpoint: "https://lent.blob.core.chinacloudapi.cn", SASToken: "sig=x"},
	} {
		if got, err := (Options{}).resolve(server, vended); got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", server, got, err, want)
		}
	}
	if _, err := (Options{}).resolve("mine.dfs.example.invalid", nil); err == nil || !strings.Contains(err.Error(), "not a host of Azure") {
		t.Errorf("a foreign host gives %v", err)
	}
}
