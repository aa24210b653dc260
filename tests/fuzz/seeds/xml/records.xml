<?xml version="1.0" encoding="ISO-8859-1"?><a t="1"><h>x</h><b id="1"><time>2020-06-24T10:00Z</time><p lon="1" lat="2"/><c>1</c><c>&amp;&#65;</c></b><b><![CDATA[z]]></b></a>
