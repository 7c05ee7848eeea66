//! A scripted model server on the loopback.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Call {
    /// The request's line and headers, in lower case.
    pub head: String,
    pub body: Value,
}

pub struct Provider {
    pub port: u16,
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
}

impl Provider {
    pub fn start(answer: impl Fn(&Call, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let answer = Arc::new(answer);
        let port = listener.local_addr().unwrap().port();
        let calls = Arc::<Mutex<Vec<Call>>>::default();
        let heard = calls.clone();
        thread::spawn(move || {
            for mut caller in listener.incoming().flatten() {
                let heard = heard.clone();
                let answer = answer.clone();
                thread::spawn(move || {
                    let call = Call::read(&caller);
                    heard.lock().unwrap().push(call.clone());
                    answer(&call, &mut caller);
                });
            }
        });
        Self {
            port,
            url: format!("http://127.0.0.1:{port}/v1"),
            calls,
        }
    }

    /// A model that gives these commands in turn, and then the last again, in the protocol that it is asked in.
    pub fn commanding(commands: &[&str]) -> Self {
        let commands: Vec<String> = commands.iter().map(|command| command.to_string()).collect();
        Self::start(move |call, caller| {
            let turn = call.turn().min(commands.len() - 1);
            reply(caller, 200, &call.command(&commands[turn]));
        })
    }

    /// A model that answers each prompt with what `answer` makes of it.
    pub fn saying(answer: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self::start(move |call, caller| {
            let choices = json!([{ "message": { "content": answer(call.news()) } }]);
            reply(caller, 200, &json!({ "choices": choices }));
        })
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}

impl Call {
    fn read(caller: &TcpStream) -> Self {
        let mut reader = BufReader::new(caller);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap_or(0) > 0 {}
        let head = head.to_lowercase();
        let size = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        Self {
            body: serde_json::from_reader(reader.take(size.unwrap_or(0))).unwrap_or_default(),
            head,
        }
    }

    /// How many replies the conversation has had.
    pub fn turn(&self) -> usize {
        self.body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|message| message["role"] == "assistant")
            .count()
    }

    /// The text of the last message.
    pub fn news(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"]
            .as_str()
            .unwrap()
    }

    /// A reply that gives this shell command, and counts 1,000 tokens in and 100 out.
    pub fn command(&self, command: &str) -> Value {
        let function =
            json!({ "name": "bash", "arguments": json!({ "command": command }).to_string() });
        let message = if self.body["tools"].is_array() {
            let call = json!({ "id": format!("call-{}", self.turn()), "type": "function", "function": function });
            json!({ "role": "assistant", "content": null, "tool_calls": [call] })
        } else {
            let content = format!("```mswea_bash_command\n{command}\n```");
            json!({ "role": "assistant", "content": content })
        };
        json!({
            "id": "reply", "object": "chat.completion", "created": 1, "model": self.body["model"],
            "choices": [{ "index": 0, "message": message, "finish_reason": "stop" }],
            "usage": { "prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100 },
        })
    }
}

pub fn reply(caller: &mut TcpStream, status: u16, body: &Value) {
    let body = body.to_string();
    let head = format!(
        "content-type: application/json\r\ncontent-length: {}\r\nconnection: close",
        body.len()
    );
    let _ = write!(caller, "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}");
}
