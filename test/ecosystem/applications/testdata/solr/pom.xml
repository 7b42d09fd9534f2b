<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>zooid</groupId>
  <artifactId>solr</artifactId>
  <version>1</version>
  <dependencies>
    <!-- This logger comes first, so that it wins over any that the application brings. -->
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.apache.solr</groupId><artifactId>solr-core</artifactId><version>9.10.1</version></dependency>
    <!-- This has the class that runs Solr in Jetty without the distribution, which is not in Maven. -->
    <dependency><groupId>org.apache.solr</groupId><artifactId>solr-test-framework</artifactId><version>9.10.1</version></dependency>
  </dependencies>
</project>
