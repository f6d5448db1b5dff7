<?xml version="1.0" encoding="UTF-8"?>
<ale:ECSpec xmlns:ale="urn:epcglobal:ale:xsd:1" schemaVersion="1.1" creationDate="2126-01-05T08:00:00Z">
  <logicalReaders><logicalReader>crib</logicalReader></logicalReaders>
  <boundarySpec><stopTrigger>urn:tagwarden:trigger:http:count</stopTrigger></boundarySpec>
  <reportSpecs>
    <reportSpec reportName="stock" reportIfEmpty="true">
      <reportSet set="CURRENT"/>
      <groupSpec><pattern>urn:tagwarden:group:gtin</pattern></groupSpec>
      <output includeEPC="true" includeCount="true"/>
    </reportSpec>
  </reportSpecs>
</ale:ECSpec>
