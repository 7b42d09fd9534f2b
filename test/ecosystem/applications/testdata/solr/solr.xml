<solr>
  <solrcloud>
    <str name="zkHost">${site.zookeeper}</str>
    <int name="zkClientTimeout">${site.sessionMillis}</int>
    <str name="host">127.0.0.1</str>
    <int name="hostPort">${site.port}</int>
    <str name="hostContext">solr</str>
  </solrcloud>
  <metrics enabled="false"/>
</solr>
