package suites;

import java.util.Set;
import javassist.CannotCompileException;
import javassist.CtClass;
import javassist.CtMethod;
import javassist.Modifier;
import javassist.NotFoundException;

/** Turns the server's objects that tests build into descriptions of a process, and guards the rest of them. */
final class ServerPatches {
    static final String PEER = Patcher.SERVER + "quorum.QuorumPeer";
    private static final String STANDALONE = Patcher.SERVER + "ZooKeeperServer";

    private final Patcher patcher;

    ServerPatches(Patcher patcher) {
        this.patcher = patcher;
    }

    void apply() throws NotFoundException, CannotCompileException {
        patcher.open(Patcher.SERVER + "ServerCnxnFactory")
                .getDeclaredMethod("createFactory", new CtClass[0])
                .setBody("return new suites.StandInFactory();");
        patcher.method(STANDALONE, "shutdown").insertBefore("if (suites.Shells.stop(this)) return;");

        patcher.method(PEER, "start").setBody("{ suites.StandInPeer.start(this, cnxnFactory); super.start(); }");
        patcher.method(PEER, "run").setBody("suites.Shells.process(this).awaitEnd();");
        patcher.method(PEER, "shutdown").setBody("suites.Shells.stop(this);");
        patcher.method(PEER, "startLeaderElection").setBody(Patcher.REFUSE_SERVER);
        String ifShell = "if (suites.Shells.process(this) != null) ";
        patcher.method(PEER, "getPeerState").insertBefore(ifShell + "return suites.StandInPeer.state(this);");
        patcher.method(PEER, "getQuorumVerifier").insertBefore(ifShell + "return suites.StandInPeer.membership(this);");

        passOn("setSnapCount", "zookeeper.snapCount", "$1");
        passOn("setSnapSizeInBytes", "zookeeper.snapSizeLimitInKb", "$1 / 1024");

        guard(STANDALONE, Set.of("shutdown", "getZkShutdownHandler", "getTxnLogFactory"));
        guard(PEER, Set.of(
                "run", "shutdown", "getPeerState", "getServerState", "getQuorumVerifier", "getView", "viewContains",
                // These return what the test itself gave to the constructor.
                "getMyId", "getClientPort", "getClientAddress", "getQuorumAddress", "getElectionAddress",
                "getTickTime", "getInitLimit", "getSyncLimit", "getLearnerType", "getTxnFactory",
                "getElectionAlg", "getElectionType", "configFromString"));
        for (String role : Set.of("Leader", "Learner", "Follower", "Observer")) {
            guard(Patcher.SERVER + "quorum." + role, Set.of());
        }
    }

    /** Makes a static setter also set the switch that means the same, which reaches the next process. */
    private void passOn(String setter, String property, String value) throws NotFoundException, CannotCompileException {
        patcher.method(Patcher.SERVER + "SyncRequestProcessor", setter)
                .insertAfter("System.setProperty(\"" + property + "\", String.valueOf(" + value + "));");
    }

    /** A shell's state is empty, so a test that read it could pass without having checked anything. */
    private void guard(String className, Set<String> harmless) throws NotFoundException, CannotCompileException {
        CtClass type = patcher.open(className);
        for (CtMethod method : type.getDeclaredMethods()) {
            boolean callable = (method.getModifiers() & (Modifier.STATIC | Modifier.PRIVATE | Modifier.ABSTRACT)) == 0;
            if (callable && !harmless.contains(method.getName())) {
                String name = type.getSimpleName() + "." + method.getName();
                method.insertBefore("suites.Shells.guard(this, \"" + name + "\");");
            }
        }
    }
}
