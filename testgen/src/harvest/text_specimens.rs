//! Small valid documents in common text formats, for a program whose project ships no sample of what it reads.

use super::Document;
use crate::patterns::pattern;

/// Docs name these formats in passing too, as when the manual itself comes in one of them.
const LEAST_MENTIONS: usize = 3;

struct Format {
    /// How docs speak of the format, and how its files' names end. The first is the usual ending.
    names: &'static [&'static str],
    texts: &'static [&'static str],
}

const FORMATS: [Format; 6] = [
    Format {
        names: &["html", "htm", "xhtml"],
        texts: &[HTML_PROSE, HTML_LISTS, HTML_TABLE, HTML_FORM],
    },
    Format {
        names: &["xml"],
        texts: &[XML],
    },
    Format {
        names: &["md", "markdown"],
        texts: &[MARKDOWN],
    },
    Format {
        names: &["yaml", "yml"],
        texts: &[YAML],
    },
    Format {
        names: &["toml"],
        texts: &[TOML],
    },
    Format {
        names: &["ini"],
        texts: &[INI],
    },
];

/// Documents in each format that `docs` speak of, unless one of the `samples` is in that format.
pub fn lacking(docs: &str, samples: &[Document]) -> Vec<Document> {
    let mut specimens = Vec::new();
    for format in &FORMATS {
        let names = format.names.join("|");
        // A file's name or a URL says nothing of what the program reads.
        let mention = pattern(&format!(r"(?i)(?:^|[^./\w])(?:{names})\b"));
        let ending = pattern(&format!(r"(?i)\.(?:{names})$"));
        if mention.find_iter(docs).count() < LEAST_MENTIONS
            || samples.iter().any(|sample| ending.is_match(&sample.name))
        {
            continue;
        }
        for (number, text) in (1..).zip(format.texts) {
            let name = format!("sample{number}.{}", format.names[0]);
            specimens.push(Document::new(name, *text));
        }
    }
    specimens
}

const HTML_PROSE: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8">
<title>An orchard</title>
<style>p.note { color: red }</style>
<script>var ripe = 1 < 2;</script>
</head>
<body>
<!-- a comment -->
<h1 id="top">Pears &amp; figs</h1>
<h2 align="center">Picking</h2>
<p class="note">Some <b>bold</b>, <i>slanted</i>, <u>lined</u>, <em>stressed</em> and <code>typed</code> words,<br>
with a <a href="https://example.com/a?b=1">link</a>, caf&eacute;, &#955; and H<sub>2</sub>O.</p>
<hr>
<blockquote><p>Wait for <strong>autumn</strong>.</p></blockquote>
<pre>
  kept   as
    it is
</pre>
<div align="right"><img src="pear.png" alt="A pear"> <span>by the wall</span></div>
</body>
</html>
"#;

const HTML_LISTS: &str = r#"<h3>Trees</h3>
<ul type="square">
<li>pear
<li>fig
<ol start="3" type="a">
<li>green</li>
<li><p>black</p></li>
</ol>
</ul>
<dl>
<dt>Graft</dt>
<dd>A shoot that is set into another tree.</dd>
</dl>
"#;

const HTML_TABLE: &str = r#"<table border="1" width="80%">
<caption>The harvest</caption>
<tr><th>Fruit</th><th colspan="2">Boxes</th></tr>
<tr><td rowspan="2" valign="top">pear</td><td align="right">3</td><td>early in the year</td></tr>
<tr><td>10</td><td><table><tr><td>late</td><td></td></tr></table></td></tr>
</table>
"#;

const HTML_FORM: &str = r#"<form action="/order" method="post">
<input type="text" name="who" size="8" value="Ann">
<input type="checkbox" name="gift" checked> <input type="radio" name="fast">
<select name="fruit"><option>pear</option><option selected>fig</option></select>
<textarea name="note" rows="2" cols="12">By noon</textarea>
<input type="submit" value="Send">
</form>
"#;

const XML: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE orchard [<!ENTITY place "the wall">]>
<orchard xmlns:x="https://example.com/x" name='north'>
  <!-- a comment -->
  <tree id="1" x:age="3">pear &amp; quince, by &place; &#955;</tree>
  <tree id="2">
    <note>a <b>black</b> fig</note>
    <![CDATA[1 < 2]]>
  </tree>
  <?water daily?>
  <empty/>
</orchard>
"#;

const MARKDOWN: &str = r#"# An orchard

Some **bold**, *slanted*, ~~struck~~ and `typed` words, a [link](https://example.com/ "Title"),
an ![image](pear.png) and a [reference][wall].

Trees
-----

- pear
- [x] fig
  1. green
  2. black

> Wait for <b>autumn</b> &amp; rain\.

```sh
pick --all
```

| Fruit | Boxes |
|:------|------:|
| pear  |     3 |

***

[wall]: /wall
"#;

const YAML: &str = r#"---
# a comment
name: "north \u00e9"
open: true
owner: ~
usual: &usual {age: 3, height: 2.5}
trees:
  - kind: pear
    <<: *usual
  - kind: 'fig'
    tags: [green, !!str 10]
note: |
  kept as
    it is
story: >-
  one folded
  line
---
- 2001-02-03
"#;

const TOML: &str = r#"# a comment
name = "north \u00e9"
open = true
planted = 2001-02-03T04:05:06Z
wall.height = 2.5
note = """
two
lines"""

[owner]
path = 'C:\orchard'
boxes = [3, 0x10, 1_000]

[[tree]]
kind = "pear"
size = { age = 3, height = 1e1 }

[[tree]]
"odd key" = "fig"
"#;

const INI: &str = r#"; a comment
open = true

[owner]
name = "Ann Lee"
boxes=3

# another comment
[tree.pear]
age: 3
empty =
"#;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_is_supplied_if_the_docs_speak_of_it_and_no_sample_has_it() {
        let docs = "Turns XML into YAML. Any XML will do, and the YAML is plain YAML. XML may be long. \
                    See a.html, b.html and c.html, or the HTML manual.";
        let made = lacking(docs, &[Document::new("own.yml", "a: 1")]);
        let names = Vec::from_iter(made.iter().map(|made| made.name.as_str()));
        assert_eq!(names, ["sample1.xml"]);
    }
}
