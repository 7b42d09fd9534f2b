package cli

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// sharedMeanings lists the flags whose help or default differs between commands, with the one meaning
// that they have, and the commands that have been checked against it. A flag that is defined alike
// everywhere needs no entry. An entry without commands holds for any command.
func sharedMeanings() map[string]struct{ meaning, commands string } {
	return map[string]struct{ meaning, commands string }{
		"json":          {"print JSON", ""},
		"allow-inexact": {"accept a tree that may never have existed", "backup restore undo"},
		"count":         {"end after so many items", "changes watch"},
		"depth":         {"the levels of a path that count", "du find inspect top tree"},
		"dry-run":       {"only show what would change", "import purge undo"},
		"duration":      {"how long the work lasts", "bench drain top"},
		"force":         {"go on where the command would refuse", "drain member rm undo"},
		"if-version":    {"fail unless what is changed has this version", "acl member rm set"},
		"no-acl":        {"leave out the ACLs", "diff export"},
		"overwrite":     {"replace what exists", "backup import"},
		"parents":       {"create missing parents", "create set"},
		"path":          {"only this subtree", "inspect limit"},
		"rate":          {"requests per second", "bench limit"},
		"recursive":     {"all nodes below too", "acl ls rm watch"},
		"timeout":       {"give up waiting for the condition after so long", "lock status wait"},
		"top":           {"show so many lines", "inspect slow top"},
		"yes":           {"do it without asking", "discard rescue undo"},
	}
}

// kindOf returns what a user types as the flag's value.
func kindOf(f *pflag.Flag) string {
	return regexp.MustCompile(`^(u?int|float)\d*$`).ReplaceAllString(f.Value.Type(), "number")
}

// flagConflicts returns the flags of the commands below root that may have more than one meaning.
func flagConflicts(t *testing.T, root *cobra.Command) (problems []string) {
	definitions, commands, only := map[string]map[string]bool{}, map[string][]string{}, map[string]string{}
	unique := func(what, value string) {
		if other, seen := only[what]; seen && other != value {
			problems = append(problems, fmt.Sprintf("%s is both %q and %q", what, other, value))
		}
		only[what] = value
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			variable := regexp.MustCompile(`ZOOID_\w+`).FindString(f.Usage)
			t.Logf("%s\t--%s\t%s\t%s\t%s\t%s", cmd.CommandPath(), f.Name, f.Value.Type(), f.DefValue, variable, f.Usage)
			unique("the type of --"+f.Name, kindOf(f))
			unique("the variable of --"+f.Name, variable)
			if variable != "" {
				unique("the flag of "+variable, f.Name)
			}
			if f.Shorthand != "" {
				unique("-"+f.Shorthand, f.Name)
			}
			if definitions[f.Name] == nil {
				definitions[f.Name] = map[string]bool{}
			}
			definitions[f.Name][f.DefValue+" "+f.Usage] = true
			commands[f.Name] = append(commands[f.Name], strings.Fields(cmd.CommandPath())[1])
		})
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(root)
	for name, all := range definitions {
		shared, listed := sharedMeanings()[name]
		users := strings.Join(slices.Compact(slices.Sorted(slices.Values(commands[name]))), " ")
		if len(all) > 1 && (!listed || shared.commands != "" && shared.commands != users) {
			problems = append(problems, fmt.Sprintf("--%s of %s is %q; rename it, or add the command to sharedMeanings if it means %q",
				name, users, slices.Sorted(maps.Keys(all)), shared.meaning))
		}
	}
	return problems
}

// With -v, this test lists every flag with its type, default, environment variable and help.
func TestAFlagMeansTheSameInEveryCommand(t *testing.T) {
	for _, problem := range flagConflicts(t, rootCommand()) {
		t.Error(problem)
	}
}

func TestAFlagWithASecondMeaningIsCaught(t *testing.T) {
	for name, add := range map[string]func(*pflag.FlagSet){
		"--wait":   func(f *pflag.FlagSet) { f.Duration("wait", 0, "") },
		"--count":  func(f *pflag.FlagSet) { f.Uint("count", 0, "a limit on nodes") },
		"--server": func(f *pflag.FlagSet) { f.String("server", "", "an id") },
		"-R":       func(f *pflag.FlagSet) { f.BoolP("reverse", "R", false, "") },
	} {
		root, cmd := rootCommand(), &cobra.Command{Use: "new"}
		add(cmd.Flags())
		root.AddCommand(cmd)
		if got := strings.Join(flagConflicts(t, root), "\n"); !strings.Contains(got, name) {
			t.Errorf("a second %s gave %q", name, got)
		}
	}
}

func TestFormerNamesOfFlagsWork(t *testing.T) {
	for _, tc := range []struct{ command, former, present, value string }{
		{"lock", "wait", "timeout", "3s"}, {"quota", "count", "soft-count", "3"}, {"quota", "bytes", "soft-bytes", "3"},
	} {
		cmd, _, err := rootCommand().Find([]string{tc.command})
		if err == nil {
			err = cmd.ParseFlags([]string{"--" + tc.former, tc.value})
		}
		if f := cmd.Flags().Lookup(tc.present); err != nil || !f.Changed || f.Value.String() != tc.value {
			t.Errorf("%s --%s %s gave %v, and --%s %s", tc.command, tc.former, tc.value, err, tc.present, f.Value)
		}
	}
}
