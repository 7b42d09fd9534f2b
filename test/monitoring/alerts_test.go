package monitoring

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/zooid/zooid/internal/testkit/harness"
)

const prometheusFiles = "../../packaging/prometheus/"

type alertRule struct{ Alert, Expr string }

func alertRules(t *testing.T) (rules []alertRule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	harness.Check(t, yaml.Unmarshal([]byte(harness.ReadFile(t, prometheusFiles+"alerts.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("alerts.yaml has no rules")
	}
	return rules
}

func TestAlarmTableAndAlertRulesAgree(t *testing.T) {
	t.Parallel()
	_, table, found := strings.Cut(harness.ReadFile(t, "../../docs/operating.md"), "| Alarm | Alert rule | What to do |\n|---|---|---|\n")
	if !found {
		t.Fatal("docs/operating.md has no table of alarms")
	}
	table, _, _ = strings.Cut(table, "\n\n")
	rules, name := alertRules(t), regexp.MustCompile(`\w+`)
	documented := map[string]bool{}
	for row := range strings.Lines(table) {
		cells := strings.Split(row, "|")
		alerts := name.FindAllString(cells[2], -1)
		if len(alerts) == 0 {
			t.Errorf("the alarm %q names no rule", cells[1])
		}
		for _, alert := range alerts {
			documented[alert] = true
			if !slices.ContainsFunc(rules, func(r alertRule) bool { return r.Alert == alert }) {
				t.Errorf("alerts.yaml lacks %s", alert)
			}
		}
	}
	cases := harness.ReadFile(t, prometheusFiles+"alerts_test.yaml")
	for _, rule := range rules {
		if !documented[rule.Alert] {
			t.Errorf("the table of alarms lacks %s", rule.Alert)
		}
		if !strings.Contains(cases, `alertname="`+rule.Alert+`"`) {
			t.Errorf("no case in alerts_test.yaml makes %s fire", rule.Alert)
		}
	}
}
