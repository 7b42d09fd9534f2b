<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>zooid</groupId>
  <artifactId>helix</artifactId>
  <version>1</version>
  <dependencies>
    <!-- This logger comes first, so that it wins over any that the application brings. -->
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-api</artifactId><version>2.0.17</version></dependency>
    <dependency><groupId>org.apache.helix</groupId><artifactId>helix-core</artifactId><version>1.4.3</version></dependency>
  </dependencies>
</project>
