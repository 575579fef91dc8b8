package serialization_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

func TestXMLAsPeopleWriteIt(t *testing.T) {
	const clean = `<o id="1"><city>Zürich &amp; co</city></o>`
	var examples []example
	for name, message := range map[string]string{
		"clean":      clean,
		"prolog":     "\uFEFF<?xml version=\"1.0\" encoding=\"UTF-8\"?>\r\n<!-- c --><!DOCTYPE o [<!ENTITY x \">\">]>" + clean + "\r\n",
		"Latin-1":    "<?xml version='1.0' encoding='ISO-8859-1'?>" + strings.Replace(clean, "ü", "\xfc", 1),
		"UTF-16":     inUTF16("\uFEFF<?xml version=\"1.0\" encoding=\"UTF-16\"?>"+clean, true),
		"not UTF-16": `<?xml version="1.0" encoding="utf-16"?>` + clean,
		"namespaces": `<p:o xmlns:p="urn:p" xmlns="urn:d" xmlns:xsi="urn:x" xsi:schemaLocation="a b" p:id='1'><p:city>Z&#252;rich &#x26; co</p:city></p:o>`,
		"CDATA":      "<o id=\"1\"><city>\n  <![CDATA[Zürich & co]]>\n</city></o>",
		"pieces":     `<o id="1"><city>Zürich<!-- c --> <![CDATA[&]]> co</city></o>`,
		"pretty":     "<o\n  id = \"1\" >\r\n  <!-- c -->\n  <city>\r\n    Zürich &amp; co\r\n  </city >\r\n</o>",
	} {
		examples = append(examples, example{name: name, sample: list(message), want: list("XML: id=BIGINT city=TEXT", "1|Zürich & co")})
	}
	run(t, examples)
}

func TestXMLShapes(t *testing.T) {
	run(t, []example{
		{
			name:   "once here and twice there",
			sample: list(`<o><zip>00120</zip><item>a</item></o>`, `<o><zip>10001</zip><item>b</item><item>c</item></o>`),
			want:   list("XML: zip=TEXT item=JSON", `00120|["a"]`, `10001|["b","c"]`),
		},
		{
			name:   "records within a row",
			sample: list(`<o><n>1</n><item sku="007"><qty>2</qty><tag>x</tag></item><item sku="8">note<tag>y</tag><tag>z</tag></item></o>`),
			want:   list("XML: n=BIGINT item=JSON", `1|[{"sku":"007","qty":2,"tag":["x"]},{"sku":"8","tag":["y","z"],"#text":"note"}]`),
		},
		{
			name:   "text beside attributes, empty and nil",
			sample: list(`<o id="1"><id>2</id><price cur="EUR">4.5</price><s/><t> a </t></o>`, `<o xmlns:i="urn:x"><id/><price cur=""/><s i:nil="true"/></o>`),
			want:   list("XML: id=BIGINT id_2=BIGINT price=DOUBLE price.cur=TEXT s=TEXT t=TEXT", "1|2|4.5|EUR|| a ", "NULL|NULL|NULL||NULL|NULL"),
		},
		{name: "only text", sample: list(`<t>21.5</t>`), want: list("XML: message=DOUBLE", "21.5")},
		{
			name:   "bulk",
			sample: list(`<log site="a"><r><n>1</n></r><r><n>2</n></r></log>`, `<log><r><n>3</n></r></log>`), later: list(`<log/>`, `<r><n>4</n></r><r><n>5</n></r>`, `<log><x/></log>`),
			want: list("XML: n=BIGINT log.site=TEXT", "1|a", "2|a", "3|NULL", "4|NULL", "5|NULL", "bad: nothing at RowPath"),
		},
		{
			name: "not a list if some roots have more", sample: list(`<o><r n="1"/><r n="2"/></o>`, `<o><r n="3"/><note>x</note></o>`),
			want: list("XML: r=JSON note=TEXT", `[{"n":1},{"n":2}]|NULL`, `[{"n":3}]|x`),
		},
		{name: "empty lists", sample: list(`<l><r n="1"/><r n="2"/></l>`, `<l/>`, `<l/>`, `<l></l>`), want: list("XML: n=BIGINT", "1", "2")},
		{name: "a list of one", sample: list(`<orders><order n="1"/></orders>`), want: list("XML: n=BIGINT", "1")},
		{
			name: "RowPath", opts: options{RowPath: "/a/p:r"},
			sample: list(`<d><a><name>x</name><r n="1"/></a><a><r n="2"/></a></d>`, `<d><a><name>x</name></a></d>`, `<d><b/></d>`),
			want:   list("XML: n=BIGINT", "1", "2", "bad: nothing at RowPath"),
		},
		{
			name: "declared", declared: []schema.Column{column("id", batch.Bigint), column("a.b", batch.Text), column("item", batch.JSON)}, opts: options{Format: "XML"},
			later: list(`<o id="007"><a b="x"/><item>1</item></o>`), want: list("XML: id=BIGINT a.b=TEXT item=JSON", `7|x|["1"]`),
		},
		{
			name: "bad messages", sample: list(`<o><n>1</n></o>`, `<o><n>2</n`),
			later: list(`<o><n>1</n><n>2</n></o>`, `<o><n>x</n></o>`, `<o><n>1</m></o>`, `<o/>x`, `<o a=1/>`, "<o>\x01</o>", "<o>\xe9</o>", `<!-- c -->`,
				`<!DOCTYPE o [<!ENTITY e SYSTEM "outside.txt">]><o><n>&e;</n></o>`, strings.Repeat("<o>", 129)),
			want: list("XML: n=BIGINT", "1", "bad: does not close <n>", `bad: column "n": <n> is repeated`, `bad: column "n"`, "bad: does not close <n>", "bad: malformed", "bad: malformed",
				"bad: malformed", "bad: Charset=", "bad: no element", "bad: undefined reference", "bad: more than 128 levels"),
		},
	})
	codec := infer(t, options{}, `<o><n>1</n><a><b>x</b></a></o>`)
	const wider = `<o new="1"><n>2</n><a>text<c/></a></o>`
	expect(t, unknowns(t, codec, wider, wider), list("new", "a", "a.c"))
	expect(t, project(t, codec, list("_json"), wider), list(`{"new":"1","n":2,"a":{"c":"","#text":"text"}}`))
}

func TestXMLWriting(t *testing.T) {
	codec := infer(t, options{}, `<o xmlns="urn:d" id="1"><p:a xmlns:p="urn:p">x</p:a><item sku="x"/><item sku="y"><n>1</n></item></o>`)
	const items = `[{"sku":"a"},{"sku":"b","n":2}]`
	message := writes(t, `<o xmlns="urn:d" xmlns:p="urn:p" id="2"><p:a>&lt;&#10;</p:a><item sku="a"></item><item sku="b"><n>2</n></item><new><b>true</b></new></o>`,
		codec, "new.b", true, "item", json.RawMessage(items), "a", "<\n", "id", 2)
	expect(t, read(t, codec, message), list("2|<\n|"+items))
	writes(t, "bad: XML cannot hold", codec, "a", "\x00")
	writes(t, "bad: cannot be the name", codec, "two words", 1)
	writes(t, "bad: no form", codec, "item", json.RawMessage(`[[1]]`))
	writes(t, `<log site="b"><r n="3"></r></log>`, infer(t, options{}, `<log site="a"><r n="1"/><r n="2"/></log>`), "n", 3, "log.site", "b")
	writes(t, "<?xml version=\"1.0\" encoding=\"ISO-8859-1\"?><row><s>\xe9</s></row>", infer(t, options{Format: "XML", Charset: "ISO-8859-1"}), "s", "é")
}

func TestXMLWritingKeepsNamespaces(t *testing.T) {
	for _, message := range []string{
		`<s:Envelope xmlns:s="urn:s"><s:Body><Get xmlns="urn:m"><id>1</id><plain xmlns="">2</plain></Get></s:Body></s:Envelope>`,
		`<o xmlns:a="urn:a" xmlns:b="urn:b"><head><a:id>1</a:id></head><body b:id="4"><b:id>2</b:id></body><id xml:lang="en">3</id></o>`,
		`<o xmlns:p="urn:a"><p:x>1</p:x><p:y xmlns:p="urn:b">2</p:y><item xmlns="urn:c" n="1"></item><item xmlns="urn:c" n="2"></item></o>`,
		`<p:logs xmlns:p="urn:p" p:site="a"><log xmlns="urn:l"><n>1</n></log></p:logs>`,
	} {
		codec := infer(t, options{}, message)
		w, out := wanting(t, codec)
		if _, err := codec.NewDecoder(w).Decode(t.Context(), []byte(message), out); err != nil {
			t.Fatal(err)
		}
		var pairs []any
		for i, c := range schema.WithoutWholes(codec.Columns()) {
			pairs = append(pairs, c.Name, out[i].Value(0).Go())
		}
		writes(t, message, codec, pairs...)
	}
}
