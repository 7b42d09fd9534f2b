package config

import "strings"

// These are the reasons that are reported for an ignored setting.
const (
	reasonJava     = "it concerns only the Java runtime or its logging"
	reasonTuning   = "it tunes a part of Apache's server that zooid builds differently"
	reasonNeedless = "zooid needs no such setting"
	reasonOff      = "it belongs to a feature that is switched off"
	reasonClient   = "it is a setting of clients"
	reasonUnread   = "Apache does not read it either"
)

// ignoredKeys returns the keys that have no effect in zooid. They are listed so that they cause
// no "unknown key" warning. Their values are never shown, because some are passwords, and zooid
// uses none of them.
func ignoredKeys() []key {
	groups := []struct {
		reason string
		place  place
		names  string
	}{
		{reasonJava, fileOrSwitch, `jmx.* jvm.pause.* log.* root.logger console.threshold tracelog.* auditlog.* admin.*`},
		{reasonJava, fileOnly, `metricsProvider.*`},
		{reasonNeedless, fileOrSwitch, `fips-mode sasl.* kerberos.* kinit requireKerberosConfig multiAddress.reachabilityCheck*
			audit.impl.class observerMaster.sizeLimit IPAuthenticationProvider.usexforwardedfor`},
		{reasonClient, fileOrSwitch, `client.secure clientCnxnSocket disableAutoWatchReset request.timeout`},
		{reasonUnread, fileOrSwitch, `jaasLoginRenew requireClientAuthScheme`},
		{reasonTuning, fileOnly, `clientPortListenBacklog syncEnabled connectToLearnerMasterLimit quorum.cnxn.threads.size`},
		{reasonTuning, fileOrSwitch, `serverCnxnFactory nio.* netty.* commitProcessor.* intBufferStartingSizeBytes
			watchManagerName watcherClean* bitHashCacheSize maxInProcessingDeadWatchers
			maxResponseCacheSize maxGetChildrenResponseCacheSize pathStats.* messageTracker.*
			globalOutstandingLimit connection_throttle_* request_throttle* request_stale_* throttled_op_wait_time
			largeRequestMaxBytes largeRequestThreshold enableEagerACLCheck
			txnLogSizeLimitInKb maxBatchSize flushDelay maxWriteQueuePollTime commitLogCount snapshotSizeFactor
			closeSessionTxn.enabled serializeLastProcessedZxid.enabled forceSnapshotSync
			tcpKeepAlive clientTcpKeepAlive electionPortBindRetry quorumCnxnTimeoutMs fastleader.*
			leader.* learner.* follower.* observer.* leaderConnectDelayDuringRetryMs
			forward_learner_requests_to_commit_processor_disabled`},
	}
	var keys []key
	for _, g := range groups {
		ignore := func(_ *loader, s *Setting) { s.Treatment, s.Reason = Ignored, g.reason }
		for name := range strings.FieldsSeq(g.names) {
			keys = append(keys, key{name: name, place: g.place, apply: ignore, secret: true})
		}
	}
	return keys
}
