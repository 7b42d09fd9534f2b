import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.helix.AccessOption;
import org.apache.helix.HelixManager;
import org.apache.helix.HelixManagerFactory;
import org.apache.helix.InstanceType;
import org.apache.helix.NotificationContext;
import org.apache.helix.model.MasterSlaveSMD;
import org.apache.helix.model.Message;
import org.apache.helix.participant.statemachine.StateModel;
import org.apache.helix.participant.statemachine.StateModelFactory;
import org.apache.helix.participant.statemachine.StateModelInfo;
import org.apache.helix.participant.statemachine.Transition;
import org.apache.helix.zookeeper.datamodel.ZNRecord;

/**
 * A participant and a controller. It serves a dataset only while Helix has made it the master of
 * that resource, and keeps the records in Helix's property store.
 */
public final class Member extends StateModelFactory<Member.Replica> implements Lines.Handler {
    private final Set<String> mastered = ConcurrentHashMap.newKeySet();
    private final HelixManager participant = manager(InstanceType.PARTICIPANT);

    public static void main(String[] args) throws Exception {
        System.setProperty("zk.session.timeout", String.valueOf(Site.SESSION_MILLIS));
        Member member = new Member();
        member.participant.getStateMachineEngine().registerStateModelFactory(MasterSlaveSMD.name, member);
        member.participant.connect();
        manager(InstanceType.CONTROLLER).connect();
        Lines.serve(member);
    }

    private static HelixManager manager(InstanceType type) {
        return HelixManagerFactory.getZKHelixManager(Client.CLUSTER, String.valueOf(Site.PORT), type, Site.ZOOKEEPER);
    }

    @Override
    public List<String> answer(String command, List<String> arguments) {
        if (command.equals("ping")) {
            return List.of();
        }
        String dataset = arguments.get(0);
        Driver.require(mastered.contains(dataset), "this member is not the master of " + dataset);
        var store = participant.getHelixPropertyStore();
        if (command.equals("read")) {
            return store.getChildNames("/" + dataset, AccessOption.PERSISTENT);
        }
        for (String record : arguments.subList(1, arguments.size())) {
            boolean stored = store.set("/" + dataset + "/" + record, new ZNRecord(record), AccessOption.PERSISTENT);
            Driver.require(stored, "the property store refused " + record);
        }
        return List.of();
    }

    @Override
    public Replica createNewStateModel(String resource, String partition) {
        return new Replica();
    }

    @StateModelInfo(initialState = "OFFLINE", states = {"MASTER", "SLAVE", "OFFLINE"})
    public final class Replica extends StateModel {
        @Transition(from = "*", to = "*")
        public void change(Message message, NotificationContext context) {
            if (message.getToState().equals("MASTER")) {
                mastered.add(message.getResourceName());
            } else {
                mastered.remove(message.getResourceName());
            }
        }
    }
}
