import java.util.List;
import org.apache.zookeeper.*;

/** Checks that a multiRead with a missing node gets its results in Apache's form. */
public class MultiRead {
    public static void main(String[] args) throws Exception {
        for (boolean readsFlags : new boolean[] {false, true}) {
            ZooKeeper zk = new ZooKeeper(args[0], 30000, event -> {});
            if (readsFlags && zk.getData("/keeper/feature_flags", false, null)[0] == 0) {
                throw new AssertionError("no feature is announced");
            }
            List<OpResult> results = zk.multi(List.of(Op.getData("/missing"), Op.getChildren("/")));
            System.out.println(readsFlags + " " + ((OpResult.ErrorResult) results.get(0)).getErr() + " "
                + ((OpResult.GetChildrenResult) results.get(1)).getChildren().contains("maps"));
            zk.close();
        }
    }
}
