package config

import "testing"

func TestSwitchesInScriptsBesideTheFileDrawWarnings(t *testing.T) {
	enter(t, "")
	write(t, "java.env", "\ufeff# -Dzookeeper.skipACL=yes\r\n"+
		`export JVMFLAGS="-Xmx1g -Djute.maxbuffer=4194304 -Dzookeeper.log.dir=/x -Dfile.encoding=UTF-8" # -Dzookeeper.forceSync=no`+"\r\n")
	write(t, "zookeeper-env.sh", "SERVER_JVMFLAGS='-Dzookeeper.snapCount=5 -Dzookeeper.maxCnxns=$LIMIT \\\n -Dzookeeper.leaderServes=no'\n")
	warnings := func(more string, defines ...string) []Problem {
		write(t, "zoo.cfg", "dataDir=data\nclientPort=2181\n"+more)
		report, _ := Load(Sources{File: "zoo.cfg", Defines: defines})
		return report.Warnings
	}
	wantProblems(t, warnings(""),
		"java.env:2: zooid does not run this script, and was not given its -Djute.maxbuffer", "snapCount", "maxCnxns", "zookeeper-env.sh:2: ")
	wantProblems(t, warnings("leaderServes=yes", "jute.maxbuffer=4194304", "zookeeper.snapCount=6", "zookeeper.maxCnxns=9"),
		"another value for its -Dzookeeper.snapCount")
}

func TestLostSwitchThatKeepsCallersOutStopsTheStart(t *testing.T) {
	enter(t, "")
	write(t, "java.env", "CLIENT_JVMFLAGS='-Xmx1g \\\n -Dzookeeper.ssl.crl=true'\nexport JVMFLAGS=-Dzookeeper.enforce.auth.enabled=true\n")
	write(t, "zoo.cfg", "dataDir=data\nclientPort=2181\n")
	report, _ := Load(Sources{File: "zoo.cfg"})
	wantProblems(t, report.Errors, "java.env:3: zooid does not run this script, and without its -Dzookeeper.enforce.auth.enabled")
	report, _ = Load(Sources{File: "zoo.cfg", Defines: []string{"zookeeper.enforce.auth.enabled=false"}})
	wantProblems(t, report.Errors)
}
