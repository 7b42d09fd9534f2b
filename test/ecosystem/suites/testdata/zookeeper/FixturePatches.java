package suites;

import java.util.List;
import java.util.Set;
import javassist.CannotCompileException;
import javassist.ClassPool;
import javassist.NotFoundException;
import javassist.expr.ExprEditor;
import javassist.expr.FieldAccess;
import javassist.expr.MethodCall;

/** Frees the tests' fixtures from the need for a server inside the JVM. No assertion of a test is changed. */
final class FixturePatches {
    private static final String TEST = "org.apache.zookeeper.test.";
    private static final String JMX = TEST + "JMXEnv";

    private final Patcher patcher;

    FixturePatches(Patcher patcher) {
        this.patcher = patcher;
    }

    void apply(List<String> published) throws NotFoundException, CannotCompileException {
        for (String method : List.of("setUp", "tearDown", "dump")) {
            patcher.method(JMX, method).setBody("{}");
        }
        patcher.method(JMX, "conn").setBody("throw suites.Witness.object(\"reads the Java server's JMX beans\");");
        patcher.method("org.apache.zookeeper.metrics.MetricsUtils", "currentServerMetrics")
                .setBody("return suites.Shells.metrics();");
        for (String fixture : List.of("ClientBase", "QuorumBase", "QuorumUtil", "HierarchicalQuorumTest")) {
            patcher.open(TEST + fixture).instrument(new WithoutHousekeeping());
        }
        // An embedded server hands its database to a ContainerManager, whose work the process does for itself.
        patcher.open(Patcher.SERVER + "ZooKeeperServerMain").instrument(new WithoutHousekeeping());
        patcher.method(Patcher.SERVER + "ContainerManager", "start").setBody("{}");
        for (String name : published) {
            if (ClassPool.getDefault().get(name).getRefClasses().contains(ServerPatches.PEER)) {
                patcher.open(name).instrument(new RolesFromProcess());
            }
        }
    }

    /** Around every test, the fixtures count the server's JMX beans and close its database. */
    private static final class WithoutHousekeeping extends ExprEditor {
        @Override
        public void edit(MethodCall call) throws CannotCompileException {
            if (call.getClassName().equals(JMX) && call.getMethodName().startsWith("ensure")) {
                call.replace("$_ = new java.util.HashSet();");
            } else if (call.getMethodName().equals("getZKDatabase")) {
                call.replace("$_ = null;");
            }
        }
    }

    /** Tests find the leader by asking whose field "leader" is not null. */
    private static final class RolesFromProcess extends ExprEditor {
        @Override
        public void edit(FieldAccess field) throws CannotCompileException {
            if (field.isReader()
                    && field.getClassName().equals(ServerPatches.PEER)
                    && Set.of("leader", "follower", "observer").contains(field.getFieldName())) {
                field.replace("$_ = ($r) suites.StandInPeer.role($0, \"" + field.getFieldName() + "\", $type);");
            }
        }
    }
}
