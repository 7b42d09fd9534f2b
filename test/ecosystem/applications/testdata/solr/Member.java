import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import org.apache.solr.embedded.JettyConfig;
import org.apache.solr.embedded.JettySolrRunner;

/** A SolrCloud node in Jetty, which binds loopback. */
public final class Member {
    public static void main(String[] args) throws Exception {
        try (InputStream config = Member.class.getResourceAsStream("solr.xml")) {
            Files.copy(config, Site.DIR.resolve("solr.xml"), StandardCopyOption.REPLACE_EXISTING);
        }
        System.setProperty("zkHost", Site.ZOOKEEPER);
        System.setProperty("solr.install.dir", Site.DIR.toString());
        new JettySolrRunner(Site.DIR.toString(), JettyConfig.builder().setPort(Site.PORT).build()).start();
        Thread.currentThread().join();
    }
}
